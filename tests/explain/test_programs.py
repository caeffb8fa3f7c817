"""Whole programs get the right first finding, or none."""

import json
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

import tf_retracing

PROGRAMS = Path(__file__).parent / "programs"
EXPECTED = json.loads((PROGRAMS / "expected.json").read_text())


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["script"])
def test_program(expected):
    with tf_retracing.record() as report:
        runpy.run_path(str(PROGRAMS / expected["script"]), run_name="__main__")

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
    if traces := expected["traces"].get(tf.__version__):
        # expected.json counts a Keras model's own function, and the finding adds the model's datasets.
        has_datasets = finding.function.endswith((".fit", ".predict")) and finding.cause != "new-dataset"
        assert finding.traces > traces if has_datasets else finding.traces == traces
