import re
import shutil

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.errors import UsageError
from tools.suite import bench
from tools.suite.rerun import ROUNDS, rerun_largest_changes


@pytest.fixture(autouse=True)
def project(in_root, tmp_path, monkeypatch):
    shutil.copytree("envs", tmp_path / "envs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bench, "register_machine", lambda: "box")


@pytest.fixture
def measured(write_result):
    """One variant slows down at 2.16, and an earlier rerun is on record."""
    for tensorflow, seconds in (("2.15.1", 1), ("2.16.2", 3), ("2.22.0", 3)):
        times = {"tensor": [seconds, seconds * 1.1, seconds * 0.9], "eager": [1, 1.1, 0.9]}
        write_result({"cold_s": times}, tensorflow=tensorflow)
    write_result({"cold_s": {"tensor": [1]}}, commit="0" * 40, folder="results/rerun")


def rerun(monkeypatch, write_result, status):
    targets = []

    def measure(plan, target, *_):
        targets.append(plan.selection(1, target))
        version = target.version.tensorflow
        write_result(
            {"cold_s": {"tensor": [1]}}, tensorflow=version, commit=target.commit, folder=plan.results
        )
        return status

    monkeypatch.setattr(bench, "_measure", measure)
    return rerun_largest_changes("1" * 40), targets


def test_only_the_changed_time_is_measured_and_it_replaces_the_last_rerun(
    measured, write_result, monkeypatch, tmp_path
):
    problems, targets = rerun(monkeypatch, write_result, status=0)
    assert (problems, len(targets)) == ([], 2 * ROUNDS)
    names = ["track_cold_s('tensor', 16)", "track_cold_s('eager', 16)", "track_steady_s('tensor', 16)"]
    assert [name for name in names if re.search(targets[0], f"cases.python_scalars.{name}")] == names[:1]
    kept = [(table.tensorflow, table.commit[0]) for table in load_results(tmp_path / "results/rerun")]
    assert sorted(kept) == [("2.15.1", "1"), ("2.16.2", "1")]
    assert len(load_results(tmp_path / "results")) == 3


def test_a_failed_rerun_keeps_the_last_one(measured, write_result, monkeypatch, tmp_path):
    problems, _ = rerun(monkeypatch, write_result, status=2)
    assert problems
    assert [table.commit[0] for table in load_results(tmp_path / "results/rerun")] == ["0"]


def test_with_no_reference_the_command_for_one_is_named():
    with pytest.raises(UsageError, match="make reference"):
        rerun_largest_changes("1" * 40)
