"""What a pass includes, and the state of the process that runs it."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tf_retracing.bench.measure import memory, passes, server
from tf_retracing.bench.measure.passes import Skipped, Subject
from tf_retracing.case import Case, RealWorkload


@pytest.fixture
def bench(monkeypatch):
    """A case in which each stage moves a fake clock on by its own power of ten."""
    state = SimpleNamespace(now=0, started=[], passes=iter([10, 1, 1, 1]))

    def taking(seconds, result=None):
        def stage(*arguments, **options):
            state.now += seconds
            return result

        return stage

    case = Case(
        unit="items",
        sizes=(1, 2),
        default_size=2,
        demo_size=2,
        max_size=2,
        inputs=taking(10_000, "small"),
        reference=taking(100_000),
        real=RealWorkload(summary="", unit="items", size=2, inputs=lambda size: "real"),
    )

    @case.variant("fix", traces=0)
    def staged(inputs):
        state.now += 100
        state.inputs = inputs
        return lambda: taking(next(state.passes))()

    def start(xla):
        state.now += 1000
        state.started.append(xla)

    monkeypatch.setattr(
        server, "time", SimpleNamespace(perf_counter=lambda: state.now, process_time=lambda: state.now)
    )
    monkeypatch.setattr(server, "_seconds_in_children", lambda: 0)
    monkeypatch.setattr(server, "_phases", lambda clock: contextlib.nullcontext(SimpleNamespace(seconds={})))
    monkeypatch.setattr(server, "_subject", lambda request: request["subject"])
    monkeypatch.setattr(passes, "import_tensorflow", taking(1000))
    monkeypatch.setattr(passes, "release_arrays", taking(1000))
    monkeypatch.setattr(passes, "start_tensorflow", start)
    monkeypatch.setattr(memory, "_held_bytes", taking(1_000_000, 0))
    state.case = case
    state.subject = lambda name="staged", workload="small": Subject(
        SimpleNamespace(is_users=False, load=lambda: case), name, 2, workload
    )
    return state


def time_passes(subject):
    """Return the seconds of the cold pass, and of one steady pass."""
    messages = []
    request = {"subject": subject, "steady_seconds": 0.1, "steady_wall_seconds": 0.5, "phase_clock": "fake"}
    steady = server.time_passes(request, pause=messages.append)
    return messages[-1]["cpu"], steady["cpu"] / steady["passes"]


def test_cold_time_is_the_variant_s_set_up_and_first_pass_and_steady_time_a_later_pass(bench):
    assert time_passes(bench.subject()) == (110, 1)


@pytest.mark.parametrize("workload", ["small", "real"])
def test_a_variant_gets_its_workload_s_inputs(bench, workload):
    time_passes(bench.subject(workload=workload))
    assert bench.inputs == workload


def test_a_variant_that_cannot_serve_the_real_model_is_skipped_only_there(bench):
    bench.case.variant("fix", traces=0, skip_real="too big")(bench.case.variants["staged"].prepare)
    assert time_passes(bench.subject())[0] == 110
    with pytest.raises(Skipped, match="too big"):
        time_passes(bench.subject(workload="real"))


def test_xla_is_warmed_up_for_every_variant_once_any_declares_a_compile(bench):
    time_passes(bench.subject())

    @bench.case.variant("bad", traces=0, xla_compiles=lambda n: n)
    def compiles(inputs): ...

    time_passes(bench.subject())
    assert bench.started == [False, True]


def test_python_calls_are_those_of_the_cold_pass(bench):
    def calls(extra):
        @bench.case.variant("fix", traces=0)
        def working(inputs):
            return lambda: [abs(n) for n in range(extra)]

        return passes.count_python_calls(bench.subject("working"))["python_calls"]

    assert calls(0) < 10
    assert calls(500) - calls(0) == 500


def in_python(code, **variables):
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables))


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "malloc_trim"), reason="needs glibc")
def test_pages_that_were_freed_before_a_pass_do_not_hide_its_growth():
    code = """
from tf_retracing.bench.measure.memory import MemoryGrowth
blocks = [b"x" * 10_000 + bytes([n % 256]) for n in range(3000)]
del blocks[:-1]  # The last one pins the heap, so glibc keeps the rest.
growth = MemoryGrowth()
blocks += [b"x" * 10_000 + bytes([n % 256]) for n in range(2000)]
print(growth.read())
"""
    assert in_python(code) == pytest.approx(20e6, rel=0.1)


@pytest.mark.slow
def test_a_gpu_is_hidden_and_keras_does_not_turn_xla_on_for_one():
    code = """
import json, os
from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.measure import passes, runtime
runtime.import_tensorflow()
import tensorflow as tf
real = tf.config.list_physical_devices
gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
tf.config.list_physical_devices = lambda kind=None: real(kind) + ([] if kind == "CPU" else [gpu])
found = passes.count_pass(passes.Subject(find_case("predict_loop"), "predict_each", 1))
extra_traces = found["traces"] - found["declared_counts"][0]
print(json.dumps([os.environ["CUDA_VISIBLE_DEVICES"], found["xla_compiles"], extra_traces]))
"""
    assert in_python(code, CUDA_VISIBLE_DEVICES="0") == ["-1", 0, 0]


@pytest.mark.slow
def test_under_legacy_keras_the_cases_run_and_report_keras_2(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-deps", f"--target={tmp_path}", "tf-keras"],
        check=True,
    )
    code = """
import json
from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.measure import passes, runtime
found = passes.count_pass(passes.Subject(find_case("optimizer_args"), "eager_apply", 2))
modules = {case.load().inputs.__globals__.get("keras") for case in all_cases().values()} - {None}
models = {keras.Model.__module__.partition(".")[0] for keras in modules}
major = runtime.describe_runtime()["keras"][0]
print(json.dumps([major, sorted(models), found["traces"], found["declared_counts"][0]]))
"""
    assert in_python(code, TF_USE_LEGACY_KERAS="1", PYTHONPATH=str(tmp_path)) == ["2", ["tf_keras"], 6, 6]
