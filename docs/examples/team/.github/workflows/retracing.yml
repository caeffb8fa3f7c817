name: Retracing

on:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # A pull request is checked out as a merge, whose first parent is its base.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: |
          python -m venv .venv
          .venv/bin/pip install -r requirements-dev.txt
      - name: Compare with the base
        if: github.event_name == 'pull_request'
        run: .venv/bin/tf-retracing run cases/*.py --compare-to HEAD^ --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Try the newest TensorFlow
        if: github.event_name == 'schedule'
        run: |
          python -m venv .venv-next
          .venv-next/bin/pip install -r requirements-dev.txt
          .venv-next/bin/pip install --upgrade tensorflow-cpu
          .venv-next/bin/tf-retracing run cases/*.py --compare-to .venv/bin/python --format markdown >> "$GITHUB_STEP_SUMMARY"
