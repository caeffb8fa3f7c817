"""Whole programs get the right findings, or none."""

import json
from pathlib import Path

import pytest
import tensorflow as tf

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
EXPECTED = json.loads((PROGRAMS / "expected.json").read_text())
# Any other program has one finding, or none.
FINDINGS = {"coin_forger.py": 2, "tariff_table.py": 2, "river_extremes.py": 2, "lift_dispatch.py": 4}


@pytest.mark.slow
@pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["script"])
def test_the_diagnosis(explain, expected):
    result = explain(PROGRAMS / expected["script"])
    report, findings = result.report, result.report["findings"]
    assert result.returncode == ("late-variable" in expected["causes"])
    assert sum(report["phases"].values()) == pytest.approx(report["seconds"])
    if "triggered tf.function retracing" in result.stderr:
        assert any(finding["warnings"] for finding in findings) or "is harmless" in "".join(report["notes"])
    if not expected["causes"]:
        assert (findings, report["is_complete"]) == ([], True)
        assert report["traces"] >= expected.get("traces", {}).get(tf.__version__, 1)
        if expected["script"] == "coin_hoard.py":
            assert "20,001 calls of a tiny graph" in report["graphs"][0]["advice"]
        return
    assert len(findings) == FINDINGS.get(expected["script"], 1)
    finding = findings[0]
    assert finding["cause"] in expected["causes"]
    assert expected["argument"] in (None, finding["argument"])
    assert Path(finding["file"]).name == expected["script"]
    assert finding["line"] in expected["lines"]
    if "traces" in expected and tf.__version__ in expected["traces"]:  # The test below says which have one.
        traces = expected["traces"][tf.__version__]
        # expected.json counts a Keras model's own function, and the finding adds the model's datasets.
        has_datasets = (
            finding["function"].endswith((".fit", ".predict")) and finding["cause"] != "new-dataset"
        )
        assert finding["traces"] > traces if has_datasets else finding["traces"] == traces
        assert finding["xla_compiles"] == expected.get("xla_compiles", 0)


@pytest.mark.slow
def test_memory_counts_in_the_ranking_and_a_copied_array_is_named(explain):
    result = explain(PROGRAMS / "tariff_table.py")
    first = result.report["findings"][0]
    assert first["function"] == "train_step"
    assert first["memory_bytes"] >= 11 * 4e6
    assert "copy of table (4.0 MB)" in first["reason"]
    assert "MB held" in result.stderr


@pytest.mark.parametrize("version", json.loads((ROOT / "asv.conf.json").read_text())["include"])
def test_a_program_with_counts_has_them_for_the_versions_that_asv_runs(version):
    counted = [row for row in EXPECTED if "traces" in row]
    assert counted
    assert [row["script"] for row in counted if version["env"]["TF"] not in row["traces"]] == []
