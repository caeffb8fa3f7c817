"""Rehearses the results branch against a local bare repository."""

import shutil

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.commits import git
from tf_retracing.errors import UsageError
from tools.suite.history import append_results


@pytest.fixture
def remote(tmp_path, monkeypatch):
    git("init", "--bare", tmp_path / "remote.git")
    git("clone", tmp_path / "remote.git", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "remote.git"


@pytest.fixture
def new_run(write_result, tmp_path):
    """Runs of one commit in one environment, which asv gives the same file name."""

    def make(traces):
        write_result({"traces": {"tensor": traces}})
        return shutil.move(tmp_path / "results", tmp_path / f"run-{traces}")

    return make


def count_report(results, report):
    report.mkdir(exist_ok=True)
    (report / "runs.txt").write_text(str(len(load_results(results))))


def on_branch(remote):
    copy = remote.with_name("copy")
    git("clone", "--branch=results", remote, copy)
    return sorted(table.cell("tensor", "traces").value for table in load_results(copy / "results")), copy


def test_the_first_run_makes_the_branch_and_later_ones_add_to_it(remote, new_run):
    for traces in (1, 2):
        append_results(new_run(traces), "origin", "results", count_report)
    assert on_branch(remote)[0] == [1, 2]
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize("earlier", [[], [1]], ids=["first run", "later run"])
def test_two_runs_that_race_both_land(remote, new_run, earlier):
    for traces in earlier:
        append_results(new_run(traces), "origin", "results", count_report)
    rivals = [new_run(2)]

    def overtaken(results, report):
        if rivals:  # Between this run's fetch and its push.
            append_results(rivals.pop(), "origin", "results", count_report)
        count_report(results, report)

    append_results(new_run(3), "origin", "results", overtaken)
    traces, copy = on_branch(remote)
    assert traces == [*earlier, 2, 3]
    assert (copy / "report/runs.txt").read_text() == str(len(traces))


def test_results_are_pushed_even_if_the_report_fails(remote, new_run):
    def broken(results, report):
        raise UsageError("no report")

    with pytest.raises(UsageError, match="results were pushed"):
        append_results(new_run(1), "origin", "results", broken)
    assert on_branch(remote)[0] == [1]
