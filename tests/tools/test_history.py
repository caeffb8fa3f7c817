"""Rehearses the results branch against a local bare repository."""

import json
import shutil

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.commits import git
from tf_retracing.errors import UsageError
from tools.suite.history import append_results
from tools.suite.history_report import Run, publish_history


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


def count_report(results, runs, report):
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

    def overtaken(results, runs, report):
        if rivals:  # Between this run's fetch and its push.
            append_results(rivals.pop(), "origin", "results", count_report)
        count_report(results, runs, report)

    append_results(new_run(3), "origin", "results", overtaken)
    traces, copy = on_branch(remote)
    assert traces == [*earlier, 2, 3]
    assert (copy / "report/runs.txt").read_text() == str(len(traces))


def test_results_are_pushed_even_if_the_report_fails(remote, new_run):
    def broken(results, runs, report):
        raise UsageError("no report")

    with pytest.raises(UsageError, match="results were pushed"):
        append_results(new_run(1), "origin", "results", broken)
    assert on_branch(remote)[0] == [1]


def test_each_push_is_a_run_of_its_own_even_with_the_same_results(remote, new_run):
    seen, results = [], new_run(1)
    for _ in range(3):
        append_results(
            results, "origin", "results", lambda _, runs, __: seen.append([len(run.files) for run in runs])
        )
    assert seen == [[1], [1, 1], [1, 1, 1]]


WEEKS, WEEK_SECONDS = 8, 7 * 24 * 3600
INSTRUCTIONS, COLD = (f"cases.python_scalars.track_{metric}" for metric in ("instructions", "cold_s"))


def simulated_weeks(folder, *, work, host_speed, runner):
    """Write a run for each week, all of one commit. From the fifth week on, the three changes hold.

    That week also brings a new release.
    """
    version, params = find_case("python_scalars").fingerprint, [["'tensor'"], ["16"]]
    described = {"params": params, "param_names": ["variant", "size"], "version": version, "type": "track"}
    benchmarks = {name: {"name": name, "unit": "count", **described} for name in (INSTRUCTIONS, COLD)}
    folder.mkdir()
    (folder / "benchmarks.json").write_text(json.dumps({"version": 2, **benchmarks}))
    for week in range(WEEKS):
        factor, slowness, machine = (work, 1 / host_speed, runner) if week >= 4 else (1, 1, "first")
        figures = {INSTRUCTIONS: 1e9 * factor * (1 + week % 3 / 1000), COLD: factor * slowness}
        result = {
            "version": 2,
            "commit_hash": "a" * 40,
            "date": 0,
            "env_name": "uv-py3.11-TF2.22.1",
            "env_vars": {"TF": "2.22.1" if week < 4 else "2.22.2"},
            "python": "3.11",
            "requirements": {},
            "durations": {},
            "params": {"machine": machine, "cpu": machine, "python": "3.11"},
            "result_columns": ["result", "params", "version"],
            "results": {name: [[figure], params, version] for name, figure in figures.items()},
        }
        path = folder / machine / f"week-{week}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(result))
        yield Run(1.8e9 + week * WEEK_SECONDS, [path])


@pytest.mark.parametrize(
    ("work", "host_speed", "runner", "flagged"),
    [
        (1.1, 1, "first", [INSTRUCTIONS]),
        (1.1, 1.3, "second", [INSTRUCTIONS]),
        (1, 0.6, "first", []),
        (1, 0.6, "second", []),
    ],
    ids=["more work", "more work on a new runner", "a slower host", "a slower new runner"],
)
@pytest.mark.usefixtures("in_root")
def test_asv_flags_a_real_ten_percent_and_not_a_slower_host(tmp_path, work, host_speed, runner, flagged):
    runs = list(simulated_weeks(tmp_path / "results", work=work, host_speed=host_speed, runner=runner))
    publish_history(tmp_path / "results", runs, tmp_path / "report")
    regressions = json.loads((tmp_path / "report/regressions.json").read_text())["regressions"]
    assert [name.partition("(")[0] for name, *_ in regressions] == flagged
    [series] = tmp_path.glob(f"report/graphs/**/machine-any/**/{INSTRUCTIONS}.json")
    assert len(json.loads(series.read_text())) == WEEKS
