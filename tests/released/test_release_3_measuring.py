"""What commit 5b033a5 added to `run`, `compare` and asv's results keeps working.

`release_3_measuring/` holds what that commit wrote for stale_capture, and its case and variant names.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.json_fields import fields
from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import all_cases

STORED = Path(__file__).parent / "release_3_measuring"
ROOT = Path(__file__).parents[2]
FLAGS = {
    "run": ["--compare-to", "--whole-machine", "--threshold", "--fail-on", "--format", "--all"],
    "compare": ["--threshold", "--fail-on"],
}
MAKE_VARIABLES = {
    "bench": ["CALLS"],  # CHANGELOG.md has the upgrade step for BUDGET and GATE_BUDGET.
    "gate": ["FAIL_ON"],
    "gate-check": ["EDITS", "TRIALS", "BUSY"],
    "bias-check": ["TRIALS"],
    "fix-costs": ["ROUNDS"],
    "rllib-costs": ["ROUNDS"],
    "xla-flags": ["ROUNDS"],
    "test-packages": [],
}


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def figures(comparison):
    return {(row["variant"], row["metric"], row["before"], row["after"]) for row in comparison["changes"]}


def test_results_that_were_timed_in_pairs_open_whole(cli):
    kinds = "--fail-on=counts,output,time,memory,python-calls"
    _, out, err = cli("compare", "2.15", "2.22", "--results", STORED / "results", "--json", kinds)
    assert err == ""
    assert figures(json.loads(out)) == figures(stored("compare"))
    assert fields(stored("compare")) <= fields(json.loads(out))
    old, new = load_results(STORED / "results")
    assert (old.shares_a_run_with(new), new.timing, new.sample_count) == (True, "paired", 3)


@pytest.mark.slow
def test_a_run_keeps_every_field_and_is_compared_with_the_stored_one(cli, tmp_path):
    command = [sys.executable, "-m", "tf_retracing", "run", "stale_capture", "--json", "--samples=1"]
    (tmp_path / "now.json").write_bytes(subprocess.check_output(command, cwd=ROOT))
    assert fields(stored("run")) <= fields(json.loads((tmp_path / "now.json").read_text()))
    _, out, _ = cli("compare", STORED / "run.json", tmp_path / "now.json", "--json")
    assert json.loads(out)["cases"][0]["counts"] == "unchanged"


def test_case_and_variant_names():
    for case, names in stored("variants").items():
        assert set(names) <= {variant.name for variant in all_cases()[case].variants}


@pytest.mark.parametrize("command", FLAGS)
def test_flags(cli, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert set(FLAGS[command]) <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("target", MAKE_VARIABLES)
def test_make_variables(target):
    settings = [f"{name}=value-of-{name}" for name in MAKE_VARIABLES[target]]
    commands = subprocess.check_output(["make", "--dry-run", target, *settings], cwd=ROOT, text=True)
    assert [name for name in MAKE_VARIABLES[target] if f"value-of-{name}" not in commands] == []
