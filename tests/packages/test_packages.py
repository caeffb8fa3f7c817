"""Runs `explain` and `fix` on published packages, as their users use them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.packages.expected import PROGRAMS
from tools.studies.rllib_costs import WAYS, play

DRIVERS = Path(__file__).with_name("drivers")


@pytest.fixture
def run(name, python, tmp_path):
    """Runs the driver, alone or under a command. The result has its JSON as `data`."""
    shutil.copy(DRIVERS / f"{name}.py", tmp_path)
    if name in PROGRAMS:
        install = ["uv", "pip", "install", "--quiet", f"--python={python}", "--no-deps", "--link-mode=copy"]
        subprocess.run([*install, f"--target={tmp_path}", *PROGRAMS[name].packages], check=True)

    def run(*command, arguments):
        tool = ["-m", "tf_retracing", *command, "--json", "report.json"] if command else []
        result = subprocess.run(
            [python, *tool, f"{name}.py", *arguments],
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path)},  # RLlib leaves its logs there.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1200,
        )
        assert result.returncode == 0, result.stderr[-3000:]
        print(result.stderr[-6000:])  # The report, which pytest shows with a failure.
        result.data = json.loads((tmp_path / "report.json").read_text()) if command else None
        return result

    return run


def line_of(source, path):
    lines = path.read_text(encoding="utf-8").splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if source in line]
    return number


def by_place(findings, folder):
    """The expected findings with their places, in order. Call it before an edit moves the lines."""
    placed = [((one.file, line_of(one.source, folder / one.file), one.cause), one) for one in findings]
    return sorted(placed, key=lambda pair: pair[0])


def place(finding):
    return finding["file"], finding["line"], finding["cause"]


def paired(placed, result):
    """Each expected finding with the reported one. There must be no others."""
    found = sorted(result.data["findings"], key=place)
    assert list(map(place, found)) == [where for where, _ in placed]
    return [(expected, finding) for (_, expected), finding in zip(placed, found, strict=True)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_explain_gives_the_cause_the_line_and_advice_that_fits(name, run, tmp_path):
    program = PROGRAMS[name]
    result = run("explain", arguments=program.arguments)
    for expected, finding in paired(by_place(program.findings, tmp_path), result):
        assert finding["argument"] == expected.argument
        assert re.search(expected.advice, finding["fix"], re.IGNORECASE)


@pytest.mark.parametrize("name", PROGRAMS)
def test_fix_makes_edits_that_hold_on_other_inputs_or_says_why_not(name, run, tmp_path):
    program = PROGRAMS[name]
    placed = by_place(program.findings, tmp_path)
    original = run(arguments=program.next_arguments) if program.next_arguments else None
    fixed = run("fix", "--apply", "--unsafe", arguments=program.arguments)
    uncured = []
    for expected, finding in paired(placed, fixed):
        edit = finding["edit"]
        if expected.edit is None or (
            expected.is_cheap and "next to nothing" in (finding["why_no_edit"] or "")
        ):
            assert edit is None
            assert finding["why_no_edit"]
            uncured.append(finding["function"])
        else:
            assert edit, finding["why_no_edit"]
            assert edit["verdict"] == "verified"
            assert re.search(rf"^\+.*{re.escape(expected.edit)}", edit["diff"], re.MULTILINE)
    if original:
        assert run(arguments=program.next_arguments).stdout == original.stdout
        edited = run("explain", arguments=program.arguments)
        assert sorted(finding["function"] for finding in edited.data["findings"]) == sorted(uncured)


@pytest.mark.parametrize("name", ["rllib_league"])
def test_explain_names_the_line_that_makes_an_installed_library_trace_more(name, run, tmp_path):
    report = run("explain", arguments=["5"]).stderr.partition("tf-retracing:")[2]
    assert "tf-retracing: No " not in report
    assert f"{name}.py:{line_of('add_policy(', tmp_path / f'{name}.py')}" in report
    assert "model_addition" in report


@pytest.mark.parametrize("name", ["rllib_league"])
def test_fix_has_no_edit_for_an_installed_library(name, run):
    fixed = run("fix", "--unsafe", arguments=["5"]).data
    assert not fixed["diff"]
    assert fixed["findings"]
    assert all(finding["why_no_edit"] for finding in fixed["findings"])


@pytest.mark.usefixtures("in_root")
def test_rllib_traces_for_each_added_policy_and_not_for_new_weights(python):
    added, loaded = (play(python, way, opponents=2) for way in WAYS)
    assert added["steps"] == loaded["steps"]
    assert added["traces"] >= 2
    assert loaded["traces"] == 0
