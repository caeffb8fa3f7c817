import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.measure.runtime import cpu_name
from tf_retracing.errors import UsageError
from tools.environments import Version, find_version, known_versions, require_python
from tools.suite import bench, reference
from tools.suite.reference import drop_other_runs

pytestmark = pytest.mark.usefixtures("in_root")


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "register_machine", lambda: "box")
    monkeypatch.setattr(bench, "WORK", tmp_path)
    targets = [bench.Target("a" * 40, find_version(name)) for name in ("2.15", "2.22")]
    return bench.Plan(targets, select_cases(["batch_shapes"]), 3, "none", tmp_path)


def record_steps(monkeypatch, outcome):
    steps = []

    def measure(plan, target, round_number, machine, run_id):
        status = outcome(round_number, target.version.tensorflow)
        steps.append((round_number, target.version.tensorflow, run_id))
        return status

    monkeypatch.setattr(bench, "_measure", measure)
    return steps


def test_rounds_interleave_and_an_interrupted_run_resumes(plan, monkeypatch):
    def interrupt(*step):
        if step == (2, "2.15.1"):
            raise KeyboardInterrupt
        return 0

    first = record_steps(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        bench.run_plan(plan)
    rest = record_steps(monkeypatch, lambda *step: 0)
    assert bench.run_plan(plan) == []

    assert [f"{number}:{version[:4]}" for number, version, _ in first + rest] == (
        ["1:2.15", "1:2.22", "2:2.22", "2:2.15", "3:2.15", "3:2.22"]
    )
    assert len({run_id for *_, run_id in first + rest}) == 1
    again = record_steps(monkeypatch, lambda *step: 0)
    bench.run_plan(plan)
    assert len(again) == 6


def test_a_second_run_is_refused_while_one_is_measuring(plan, monkeypatch):
    record_steps(monkeypatch, lambda *step: bench.run_plan(plan))
    assert bench.run_plan(plan) == ["Another run is measuring in this checkout. Wait for it, or stop it."]


def test_every_variant_is_counted_where_only_the_leading_ones_are_timed(plan):
    [case], target = plan.cases, plan.targets[0]
    selection = replace(plan, leading_only=(target,)).selection(1, target)

    def chosen(metric):
        names = (variant.name for variant in case.variants)
        return {
            name for name in names if re.search(selection, f"cases.{case.name}.track_{metric}('{name}', 1)")
        }

    assert len(chosen("python_calls")) == len(case.variants) > 3
    assert {case.first_bad.name, case.recommended.name} <= chosen("cold_s")
    assert len(chosen("cold_s")) == 3


def test_a_version_that_cannot_install_does_not_stop_the_others(plan, monkeypatch):
    def install(round_number, version):
        if version == "2.15.1":
            raise UsageError("no wheel")
        return 0

    steps = record_steps(monkeypatch, install)
    assert bench.run_plan(plan) == ["no wheel"]
    assert [version for _, version, _ in steps] == ["2.22.0"] * 3


def test_a_failed_benchmark_is_reported_even_if_later_rounds_pass(plan, monkeypatch):
    record_steps(monkeypatch, lambda *step: 2 * (step == (1, "2.22.0")))
    assert bench.run_plan(plan) == [
        "Some benchmarks failed on TensorFlow 2.22.0 at aaaaaaaa. The others are kept."
    ]


def selected(plan, *names):
    """In the first round and in the second."""
    return [
        [bool(re.search(plan.selection(number, plan.targets[0]), name)) for name in names]
        for number in (1, 2)
    ]


def test_counts_are_taken_in_the_first_round_only(plan):
    names = ["batch_shapes.track_traces", "batch_shapes.track_cold_s", "batch_shapes_sweep.track_cold_s"]
    assert selected(plan, *(f"cases.{name}('bare', 12)" for name in names)) == [
        [True, True, False],
        [False, True, False],
    ]


def test_on_the_real_workload_only_the_contenders_are_timed_again(plan):
    names = [
        f"real.batch_shapes.track_cold_s('{name}', 600)" for name in ("bare", "buckets", "convert_to_tensor")
    ]
    assert selected(plan, *names) == [[False] * 3] * 2
    assert selected(replace(plan, workloads=("real",)), *names) == [[True] * 3, [True, True, False]]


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
    write_result({"traces": {"eager": 0}}, case="batch_shapes", commit="1" * 40)
    drop_other_runs(
        tmp_path / "results", "1" * 40, [find_version("2.22")], select_cases(["batch_shapes"]), ["small"]
    )
    kept = [(table.case, table.commit[0]) for table in load_results(tmp_path / "results")]
    assert kept == [("python_scalars", "0"), ("batch_shapes", "2"), ("batch_shapes", "1")]


def test_the_reference_counts_only_the_versions_that_its_commit_lacks(plan, write_result, monkeypatch):
    monkeypatch.setattr(reference, "REFERENCE_RESULTS", plan.results / "results")
    monkeypatch.setattr(
        reference, "run_plan", lambda *plans: [[str(each) for each in p.targets] for p in plans]
    )
    write_result({"traces": {"eager": 0}}, case="batch_shapes", tensorflow="2.15.1")
    write_result({"traces": {"eager": 0}}, case="batch_shapes", commit="b" * 40)
    versions = [target.version for target in plan.targets]
    counted, timed = reference.record_reference("a" * 40, versions, plan.cases, ["small"], 3)
    assert counted == ["TensorFlow 2.22.0 at aaaaaaaa"]
    assert timed == list(map(str, plan.targets))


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
