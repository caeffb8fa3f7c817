name: Pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last is the default. The others are for tests/test_pythons.py.
          python-version: |
            3.10
            3.12
            3.13
            3.14
            3.11
      - run: sudo apt-get update && sudo apt-get install -y valgrind
      - run: make lint
      - run: make test
      - run: make site
      - run: make test-site
      - run: make test-slow
        env:
          WATCHER_PYTHONS: 3.10 3.11 3.12 3.13 3.14

  contract:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        tensorflow: [oldest, "2.15", newest]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.10
            3.11
      - run: make contract TF=${{ matrix.tensorflow }}

  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y valgrind
      - run: make gate BASE=${{ github.event.pull_request.base.sha }}
