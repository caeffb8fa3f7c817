name: Retracing

on: pull_request

permissions:
  contents: read

jobs:
  upgrade:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # One job, so that both versions are timed on the same machine.
      - run: |
          for version in 2.15.1 2.22.0; do
            python -m venv "tf-$version"
            "tf-$version/bin/pip" install --quiet "tensorflow-cpu==$version" vendor/tf_retracing-*.whl
            "tf-$version/bin/tf-retracing" run cases/serving.py --json > "$version.json"
          done
      - run: tf-2.22.0/bin/tf-retracing compare 2.15.1.json 2.22.0.json --format markdown >> "$GITHUB_STEP_SUMMARY"
