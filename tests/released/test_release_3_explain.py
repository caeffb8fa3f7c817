"""What `explain` wrote and documented at 5b033a5 keeps opening and working."""

import json
import runpy
from pathlib import Path

import pytest

import tf_retracing
from tf_retracing.explain.baseline import compare_findings

STORED = Path(__file__).with_name("release_3_explain")
REPORT = json.loads((STORED / "explain.json").read_text())


def test_its_recording_gives_every_value_that_it_gave_then(cli, tmp_path):
    status, _, err = cli("report", "--json", tmp_path / "report.json", STORED / "recording")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (status, err) == (0, "")
    assert set(REPORT["notes"]) <= set(report["notes"])
    assert {key: report[key] for key in REPORT} == {**REPORT, "notes": report["notes"]}


def test_its_program_gets_the_same_findings_and_its_json_is_a_baseline():
    with tf_retracing.record() as report:
        runpy.run_path(str(STORED / "shop.py"))
    assert [change.verdict for change in compare_findings(REPORT, report.to_dict())] == ["unchanged"] * 2
    assert any("reduce_sum [shape] is ignored" in note for note in report.notes)


def test_the_github_flag(cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli("explain", "--help")
    assert "--github" in capsys.readouterr().out.split()
