"""What commit 151415f added to `run`, `compare`, `explain` and asv's results keeps working.

`release_2/` holds a team's case as that commit documented it, and what the commit wrote.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "release_2"
ROOT = Path(__file__).parents[2]
FLAGS = {"run": ["--workload"], "explain": ["--html", "--save", "--baseline"], "report": ["--json", "--html"]}
MAKE_VARIABLES = {
    "bench": ["TIMED", "WORKLOAD"],
    "reference": ["PARTS", "ROUNDS"],
    "gate-check": ["GATE_ROUNDS"],
    "gate-nightly": ["GATE_ROUNDS", "CASES"],
    "noise": ["ROUNDS"],
    "explain-costs": ["ROUNDS"],
}


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def places(value, path=""):
    """Where a JSON document holds something."""
    if isinstance(value, dict):
        return {place for key, item in value.items() for place in places(item, f"{path}.{key}")} | {path}
    if isinstance(value, list):
        return {place for item in value for place in places(item, f"{path}[]")} | {path}
    return {path}


def test_times_from_one_machine_and_counts_from_another_open_whole(cli):
    _, out, err = cli("compare", "2.15", "2.22", "--results", STORED / "results", "--json")

    def figures(document):
        return {
            (change["variant"], change["metric"], change["before"], change["after"])
            for change in document["changes"]
        }

    assert err == ""
    assert figures(json.loads(out)) == figures(stored("compare"))
    assert places(stored("compare")) <= places(json.loads(out))


def test_a_stored_report_still_serves_as_a_baseline(cli):
    status, out, _ = cli("compare", STORED / "explain.json", STORED / "explain.json", "--json")
    assert (status, [found["verdict"] for found in json.loads(out)["findings"]]) == (0, ["unchanged"] * 2)


@pytest.mark.slow
def test_a_team_s_case_runs_keeps_every_field_and_is_compared_with_its_stored_run(cli, tmp_path):
    for name in ("serving.py", "ranking.py"):
        shutil.copy(STORED / name, tmp_path)
    command = [sys.executable, "-m", "tf_retracing", "run", "serving.py", "--json", "--samples=1"]
    (tmp_path / "now.json").write_bytes(subprocess.check_output(command, cwd=tmp_path))
    document = json.loads((tmp_path / "now.json").read_text())
    assert places(stored("run")) <= places(document)
    assert document["cases"][0]["fingerprint"] == stored("run")["cases"][0]["fingerprint"]
    status, out, _ = cli("compare", STORED / "run.json", tmp_path / "now.json", "--json")
    assert (status, json.loads(out)["cases"][0]["counts"]) == (0, "unchanged")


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
