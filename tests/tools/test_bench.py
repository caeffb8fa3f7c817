import json
import os
import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.commits import git
from tf_retracing.bench.measure.runtime import cpu_name
from tf_retracing.errors import UsageError
from tools.environments import Version, find_version, known_versions, require_python
from tools.processes import IDENTITY
from tools.suite import bench, reference
from tools.suite.__main__ import bench as measure_commits
from tools.suite.plan import MeasuringPlan
from tools.suite.reference import drop_other_runs

pytestmark = pytest.mark.usefixtures("in_root")


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "register_machine", lambda: "box")
    monkeypatch.setattr(bench, "WORK", tmp_path)
    targets = [bench.CommitOnVersion("a" * 40, find_version(name)) for name in ("2.15", "2.22")]
    return MeasuringPlan(targets, select_cases(["batch_shapes"]), 3, "none", tmp_path)


def record_steps(monkeypatch, outcome):
    """`outcome` gets each step: a version that asv counts, or a case that is timed."""
    steps = []

    def count(target, *arguments, **options):
        status = outcome(target.version.tensorflow)
        steps.append(target.version.tensorflow)
        return status

    def time(plan, targets, journal, machine):
        outcome("timing")
        steps.append(([target.version.tensorflow for target in targets], journal.run_id))
        return []

    monkeypatch.setattr(bench.commands, "run", count)
    monkeypatch.setattr(bench, "time_in_pairs", time)
    return steps


def test_an_interrupted_run_resumes_and_still_reports_an_earlier_failure(plan, monkeypatch):
    def interrupt(step):
        if step == "2.22.1":
            raise KeyboardInterrupt
        return 2

    first = record_steps(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        bench.run_plan(plan)
    rest = record_steps(monkeypatch, lambda step: 0)
    assert bench.run_plan(plan) == [
        "Some benchmarks failed on TensorFlow 2.15.1 at aaaaaaaa. The others are kept."
    ]
    assert (first, rest[0], rest[1][0]) == (["2.15.1"], "2.22.1", ["2.15.1", "2.22.1"])

    again = record_steps(monkeypatch, lambda step: 0)
    assert (bench.run_plan(plan), len(again)) == ([], 3)
    assert again[-1][1] != rest[-1][1]


def test_a_second_run_is_refused_while_one_is_measuring(plan, monkeypatch):
    record_steps(monkeypatch, lambda step: step != "timing" and bench.run_plan(plan))
    assert bench.run_plan(plan) == ["Another run is measuring in this checkout. Wait for it, or stop it."]


def test_every_variant_is_counted_where_only_the_leading_ones_are_timed(plan):
    [case], (narrow, whole) = plan.cases, plan.targets
    plan = replace(plan, leading_only=(narrow,))

    def timed(target):
        return {info.name for info in case.variants if plan.samples(case, "small", target, info.name)}

    assert re.search(plan.selection(), f"cases.{case.name}.track_python_calls('buckets', 1)")
    assert timed(narrow) == {case.first_bad.name, case.recommended.name, "eager"}
    assert len(timed(whole)) == len(case.variants) > 3


def test_a_version_that_cannot_install_does_not_stop_the_others(plan, monkeypatch):
    def install(step):
        if step == "2.15.1":
            raise UsageError("no wheel")
        return 0

    steps = record_steps(monkeypatch, install)
    assert bench.run_plan(plan) == ["no wheel"]
    assert steps[-1][0] == ["2.22.1"]


def test_asv_times_only_the_working_tree(plan, monkeypatch):
    runs = []
    plan = replace(plan, targets=[plan.targets[0], bench.CommitOnVersion("a" * 40, version=None)])
    monkeypatch.setattr(bench, "time_in_pairs", lambda *arguments: [])
    monkeypatch.setattr(
        bench.commands, "run", lambda _, chosen, *__, **options: runs.append((chosen, options))
    )
    bench.run_plan(plan)
    names = [
        f"cases.batch_shapes{end}('bare', 12)"
        for end in (".track_traces", ".track_cold_s", "_sweep.track_traces")
    ]
    assert [
        ([bool(re.search(chosen, name)) for name in names], options["rounds"]) for chosen, options in runs
    ] == [
        ([True, False, False], 1),
        ([True, True, False], 3),
    ]


def test_a_commit_that_is_too_old_to_measure_is_refused(tmp_path, monkeypatch):
    git("init", "--quiet", tmp_path)
    git(*IDENTITY, "commit", "--allow-empty", "--no-gpg-sign", "-m", "Old", folder=tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=r"too old to measure, because it lacks \S+/phases\.py"):
        measure_commits(Namespace(cases=[], tf=[], commits=["HEAD"]))


def test_on_the_real_workload_only_what_has_a_speed_up_is_timed_again(plan):
    names = ("bare", "buckets", "convert_to_tensor", "mixed_dtypes")
    assert [plan.samples(*plan.cases, "real", plan.targets[0], name) for name in names] == [3, 3, 3, 1]


def test_a_new_machine_is_registered_with_its_hardware(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    name = bench.register_machine()
    stored = json.loads((tmp_path / ".asv-machine.json").read_text())[name]
    assert (stored["machine"], stored["cpu"], stored["num_cpu"]) == (name, cpu_name(), str(os.cpu_count()))


def test_each_minor_version_has_one_lock_that_pins_it():
    versions = known_versions()
    assert [version.tensorflow.split(".")[1] for version in versions] == [
        str(11 + i) for i in range(len(versions))
    ]
    for version in versions:
        assert f"\ntensorflow-cpu=={version.tensorflow} " in version.lock.read_text()
        assert "\nkeras==" in version.lock.read_text()
    matrix = [entry["env"]["TF"] for entry in json.loads(Path("asv.conf.json").read_text())["include"]]
    assert matrix == ["2.15.1", versions[-1].tensorflow]


def test_an_unknown_version_gets_the_known_ones():
    with pytest.raises(UsageError, match=r"2\.1 has no lock file. Known versions: 2\.11, 2\.12, "):
        find_version("2.1")


def test_a_missing_python_is_named(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    with pytest.raises(UsageError, match=r"needs Python 3\.99"):
        require_python(Version("2.11.1", "3.99", Path()))


def test_a_reference_run_replaces_only_its_own_cases_and_parts(write_result, tmp_path):
    for case in ("batch_shapes", "python_scalars"):
        write_result({"traces": {"eager": 0}}, case=case, commit="0" * 40)
    write_result({"traces": {"eager": 0}}, case="batch_shapes", commit="2" * 40, workload="real")
    write_result(
        {"traces": {"eager": 0}}, case="batch_shapes", commit="3" * 40, workload="real", fingerprint="old"
    )
    newest = find_version("newest")
    write_result({"traces": {"eager": 0}}, case="batch_shapes", commit="1" * 40, tensorflow=newest.tensorflow)
    drop_other_runs(tmp_path / "results", "1" * 40, [newest], select_cases(["batch_shapes"]), ["small"])
    kept = [(table.case, table.commit[0]) for table in load_results(tmp_path / "results")]
    assert kept == [("python_scalars", "0"), ("batch_shapes", "2"), ("batch_shapes", "1")]


@pytest.mark.parametrize(("parts", "rounds"), [(["counts"], 0), (["counts", "small"], 3)])
def test_the_reference_puts_all_versions_in_one_plan_so_that_any_two_are_paired(
    plan, monkeypatch, parts, rounds
):
    monkeypatch.setattr(reference, "run_plan", lambda *plans: plans)
    versions = [target.version for target in plan.targets]
    [only] = reference.record_reference("a" * 40, versions, plan.cases, parts, 3, 60)
    assert (only.targets, only.rounds) == (plan.targets, rounds)


@pytest.mark.parametrize(
    ("difference", "traces"),
    [({}, 7), ({"commit": "b" * 40}, None), ({"tensorflow": "2.15.1"}, None), ({"fingerprint": "old"}, None)],
)
def test_times_get_another_machine_s_counts_only_of_the_same_code(write_result, tmp_path, difference, traces):
    write_result({"traces": {"tensor": 7}, "memory_bytes": {"tensor": [9]}}, machine="noisy", **difference)
    write_result({"cold_s": {"tensor": [1]}}, machine="quiet")
    _, timed = load_results(tmp_path / "results")
    assert timed.cell("tensor", "traces").value == traces
    assert timed.cell("tensor", "memory_bytes").state == "not measured"
