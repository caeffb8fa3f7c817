"""Whole programs get the right first finding, or none."""

import json
import runpy
from functools import cache
from pathlib import Path

import pytest
import tensorflow as tf

import tf_retracing

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
EXPECTED = json.loads((PROGRAMS / "expected.json").read_text())


each_program = pytest.mark.parametrize(
    "expected",
    [pytest.param(row, id=row["script"], marks=pytest.mark.xdist_group(row["script"])) for row in EXPECTED],
)


@cache
def report_on(script):
    with tf_retracing.record() as report:
        runpy.run_path(str(PROGRAMS / script), run_name="__main__")
    return report


@each_program
def test_the_diagnosis(expected):
    report = report_on(expected["script"])
    assert report.traces > 0
    if not expected["causes"]:
        assert report.findings == []
        assert "all is well" in str(report)
        assert "\n" not in str(report)
        return
    [finding] = report.findings
    assert finding.cause in expected["causes"]
    assert finding.argument == expected["argument"]
    assert Path(finding.file).name == expected["script"]
    assert finding.line in expected["lines"]
    assert finding.xla_compiles == expected.get("xla_compiles", 0)


@each_program
def test_the_count_of_traces(expected):
    if tf.__version__ not in expected["traces"]:
        pytest.skip(f"expected.json has no count for TensorFlow {tf.__version__}")
    traces, report = expected["traces"][tf.__version__], report_on(expected["script"])
    if not expected["causes"]:  # expected.json counts its busiest function.
        assert report.traces >= traces
        return
    [finding] = report.findings
    # expected.json counts a Keras model's own function, and the finding adds the model's datasets.
    has_datasets = finding.function.endswith((".fit", ".predict")) and finding.cause != "new-dataset"
    assert finding.traces > traces if has_datasets else finding.traces == traces


@pytest.mark.parametrize("version", json.loads((ROOT / "asv.conf.json").read_text())["include"])
def test_every_program_has_a_count_for_the_versions_that_asv_runs(version):
    assert [row["script"] for row in EXPECTED if version["env"]["TF"] not in row["traces"]] == []
