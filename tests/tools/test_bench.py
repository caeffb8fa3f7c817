import json
import os
import re
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.measure.runtime import cpu_name
from tf_retracing.errors import UsageError
from tools.asv_driver.commands import CommitOnVersion
from tools.asv_driver.machine import machine_details
from tools.environments import Version, find_version, known_versions, require_python
from tools.suite import __main__ as suite
from tools.suite import bench, reference
from tools.suite.plan import MeasuringPlan
from tools.suite.reference import drop_other_runs

pytestmark = pytest.mark.usefixtures("in_root")


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "register_machine", lambda: "box")
    monkeypatch.setattr(bench, "WORK", tmp_path)
    targets = [CommitOnVersion("a" * 40, find_version(name)) for name in ("2.15", "2.22")]
    return MeasuringPlan(targets, select_cases(["batch_shapes"]), 3, "none", tmp_path)


def record_runs(monkeypatch, outcome):
    """Return a list that gains each version that asv runs. `outcome` gives that run's status."""
    versions = []

    def run(target, *arguments, **options):
        status = outcome(target.version.tensorflow)
        versions.append(target.version.tensorflow)
        return status

    monkeypatch.setattr(bench.commands, "run", run)
    return versions


def test_an_interrupted_run_resumes_and_still_reports_an_earlier_failure(plan, monkeypatch):
    def interrupt(version):
        if version == "2.22.1":
            raise KeyboardInterrupt
        return 2

    first = record_runs(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        bench.run_plan(plan)
    rest = record_runs(monkeypatch, lambda version: 0)
    assert bench.run_plan(plan) == [
        "Some benchmarks failed on TensorFlow 2.15.1 at aaaaaaaa. The others are kept."
    ]
    assert (first, rest) == (["2.15.1"], ["2.22.1"])

    again = record_runs(monkeypatch, lambda version: 0)
    assert (bench.run_plan(plan), again) == ([], ["2.15.1", "2.22.1"])


def test_a_second_run_is_refused_while_one_is_measuring(plan, monkeypatch):
    record_runs(monkeypatch, lambda version: bench.run_plan(plan))
    assert bench.run_plan(plan) == ["Another run is measuring in this checkout. Wait for it, or stop it."]


def test_a_version_that_cannot_install_does_not_stop_the_others(plan, monkeypatch):
    def install(version):
        if version == "2.15.1":
            raise UsageError("no wheel")
        return 0

    versions = record_runs(monkeypatch, install)
    assert (bench.run_plan(plan), versions) == (["no wheel"], ["2.22.1"])


def selected(plan, metric, suffix=""):
    [case] = plan.cases
    benchmark = f"cases.{case.name}{suffix}.track_{metric}"
    return {
        info.name for info in case.variants if re.search(plan.selection(), f"{benchmark}('{info.name}', 12)")
    }


def test_every_variant_is_counted_where_only_the_leading_ones_are_timed(plan):
    [case], plan = plan.cases, replace(plan, timed="leading", python_calls="timed")
    leading = {case.first_bad.name, case.recommended.name, "eager"}
    assert selected(plan, "cold_s") == selected(plan, "python_calls") == leading
    assert len(selected(plan, "traces")) == len(case.variants) > 3
    assert not selected(plan, "traces", suffix="_sweep")


def test_times_and_instructions_are_each_chosen_alone(plan):
    counting = replace(plan, timed="none", instructions=True)
    assert (bool(selected(counting, "instructions")), bool(selected(counting, "cold_s"))) == (True, False)
    assert (bool(selected(plan, "instructions")), bool(selected(plan, "cold_s"))) == (False, True)


def test_without_valgrind_make_bench_says_how_to_install_it_and_measures_the_rest(
    monkeypatch, capsys, tmp_path
):
    plans = []
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(suite, "git", lambda *arguments: "")
    monkeypatch.setattr(suite, "_uncommitted", lambda: False)
    monkeypatch.setattr(suite, "run_plan", lambda plan: plans.append(plan) or [])
    options = {"rounds": 3, "sweep": "none", "workload": "small", "timed": "all", "calls": "all"}
    args = Namespace(
        cases=[], tf=["newest"], commits=["HEAD"], instructions="yes", results=tmp_path, **options
    )
    assert (suite.bench(args), [(plan.instructions, plan.timed) for plan in plans]) == (0, [(False, "all")])
    assert "apt install valgrind" in capsys.readouterr().err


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
    this_run = {"commit": "1" * 40, "tensorflow": newest.tensorflow, "machine": machine_details()["machine"]}
    write_result({"traces": {"eager": 0}}, case="batch_shapes", **this_run)
    drop_other_runs(tmp_path / "results", "1" * 40, [newest], select_cases(["batch_shapes"]), ["small"])
    kept = [(table.case, table.commit[0]) for table in load_results(tmp_path / "results")]
    assert kept == [("python_scalars", "0"), ("batch_shapes", "2"), ("batch_shapes", "1")]


def test_recording_counts_keeps_earlier_times_and_other_versions(write_result, tmp_path):
    newest = find_version("newest")
    write_result(
        {"traces": {"eager": 0}, "cold_s": {"eager": [1]}}, commit="0" * 40, tensorflow=newest.tensorflow
    )
    write_result({"traces": {"eager": 0}}, commit="1" * 40, tensorflow=newest.tensorflow)
    write_result({"traces": {"eager": 0}}, commit="2" * 40, tensorflow="2.15.1")
    drop_other_runs(tmp_path / "results", "3" * 40, [newest], select_cases(["python_scalars"]), ["counts"])
    assert [table.commit[0] for table in load_results(tmp_path / "results")] == ["0", "2"]


def test_the_reference_counts_every_version_and_times_those_that_the_pages_show(monkeypatch):
    monkeypatch.setattr(reference, "run_plan", lambda *plans: plans)
    monkeypatch.setattr(reference, "require_valgrind", lambda: None)
    cases = select_cases(["batch_shapes", "optimizer_args"])
    counted, newest, keras_2 = reference.record_reference("a" * 40, known_versions(), cases, ["small"], 3)
    assert (len(counted.targets), counted.instructions, counted.timed) == (
        len(known_versions()),
        True,
        "none",
    )
    assert ([target.version for target in newest.targets], newest.cases) == (known_versions()[-1:], cases)
    assert ([target.version for target in keras_2.targets], keras_2.cases) == (
        [find_version("2.15")],
        cases[1:],
    )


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
