"""Checks the verdict on an edit, given the plain data of its runs."""

import time
from pathlib import Path

import numpy as np
import pytest

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.evidence import Runs, TrialCriteria
from tf_retracing.fix.verify.files import read_written
from tf_retracing.fix.verify.verdict import rule_on_results, why_too_slow
from tf_retracing.recorder.outcomes.observer import is_sampled
from tf_retracing.recorder.outcomes.summaries import Summariser, in_blocks, whole
from tf_retracing.recording.calls import Call, Clock

LARGE = np.linspace(1, 2, 100_000, dtype="float32")
SHUFFLED = np.random.default_rng(0).permutation(LARGE)
ONES = np.ones(8, "float32")
f32 = np.float32


def call(result=0, steps=None, function="step", is_random=False, summary=lambda value: value):
    """Return a logged call. `steps` has each variable's value before and after it."""
    taken = tuple(
        Summariser().step(whole(name, old), whole(name, new)) for name, (old, new) in (steps or {}).items()
    )
    return Call(function, 1, 0, "", (summary(whole("0", result)),), taken, False, is_random, Clock(0, 0))


def trial(*calls, **fields):
    return Trial(
        calls=[given if isinstance(given, Call) else call(given) for given in calls or [0]], **fields
    )


def verdict(before, after, control=None, **criteria):
    return rule_on_results(
        Runs(before, after, control or before), TrialCriteria("step", **criteria)
    ).verdict.value


def is_same(before, after, control=None, **criteria):
    return {"verified": True, "rejected": False}[verdict(before, after, control, **criteria)]


def changed(array, factor):
    copy = array.copy()
    copy[54_321] *= factor
    return copy


def swapped(array):
    copy = array.copy()
    copy[[54_321, 54_323]] = copy[[54_323, 54_321]]
    return copy


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f32(1), f32(1.00001), True),
        (f32(1), f32(1.001), False),
        (f32(1e-12), f32(2e-12), False),
        (np.float64(0.1), np.float64(f32(0.1)), False),
        (f32("nan"), f32("nan"), True),
        (f32(1), f32("nan"), False),
        (f32("inf"), f32(1), False),
        (np.int64(2**60), np.int64(2**60 + 1), False),
        (np.int32(1), f32(1), False),
        (np.ones(2), np.ones((2, 1)), False),
        (np.array([b"a"], object), np.array([b"b"], object), False),
        (f32([5, -1e9]), f32([2.5, -1e9]), False),
        (f32([5, -1e9, -1e9, -1e9]), f32([5.01, -1e9, -1e9, -1e9]), False),
        (LARGE, changed(LARGE, 1.000001), True),
        (LARGE, changed(LARGE, 1.01), False),
        (LARGE, LARGE[::-1], False),
        (SHUFFLED, swapped(SHUFFLED), False),
    ],
)
def test_results(old, new, expected):
    assert is_same(trial(old), trial(new)) == expected


@pytest.mark.parametrize(("new", "expected"), [(SHUFFLED * f32(1.000001), True), (swapped(SHUFFLED), False)])
def test_an_array_too_large_to_keep_still_shows_a_swap(new, expected):
    assert is_same(trial(SHUFFLED), trial(call(new, summary=in_blocks))) == expected


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"w": (ONES, np.nextafter(ONES - f32(1e-4), f32(0)))}, True),
        ({"w": (ONES, ONES - f32(5e-5))}, False),
        ({"w, number 2": (ONES, ONES - f32(1e-4))}, False),
        ({}, False),
    ],
    ids=["rounding", "half the rate", "a namesake", "no update"],
)
def test_a_variable_is_judged_by_its_own_update(new, expected):
    assert is_same(trial(call(steps={"w": (ONES, ONES - f32(1e-4))})), trial(call(steps=new))) == expected


def test_a_missing_call_is_a_difference():
    assert not is_same(trial(1.0, 2.0), trial(1.0))
    assert not is_same(trial(1.0), trial(1.0, 2.0))


def test_order_matters_unless_workers_shared_the_calls():
    assert not is_same(trial(1.0, 2.0), trial(2.0, 1.0))
    assert is_same(trial(1.0, 2.0, is_concurrent=True), trial(2.0, 1.0))


@pytest.mark.parametrize("cycle", [2, 3, 4, 5, 8, 10])
def test_late_calls_of_every_kind_in_a_cycle_are_sampled(cycle):
    sampled = [number for number in range(1_000, 10_000) if is_sampled(number, 32)]
    assert {number % cycle for number in sampled} == set(range(cycle))
    assert len(sampled) < 150


@pytest.mark.parametrize(
    ("again", "new", "expected"),
    [
        (1.0, 1.001, "rejected"),
        (1.0005, 1.001, "verified"),
        (1.0005, 1.5, "rejected"),
        (1.3, 1.5, "not-verified"),
    ],
)
def test_an_edit_may_differ_about_as_much_as_the_program_does_from_itself(again, new, expected):
    assert verdict(trial(1.0), trial(new), trial(again)) == expected


def test_rounding_that_grows_late_in_a_long_run_is_left_out():
    old, again, new = ([1.0] * 30 + [last] * 30 for last in (1.0, 1.3, 0.6))
    assert verdict(trial(*old), trial(*new), trial(*again)) == "verified"


def test_a_weight_that_only_rounding_moves_is_left_out():
    def run(noise):
        return trial(call(1.0, {"kernel": (ONES, ONES * 2), "bias": (ONES, ONES + f32(noise))}))

    assert verdict(run(0.01), run(-0.01), run(-0.004)) == "verified"


@pytest.mark.parametrize(("function", "expected"), [("other", "rejected"), ("step", "not-verified")])
def test_only_the_edited_function_s_own_randomness_excuses_a_difference(function, expected):
    shuffle = call(function=function, is_random=True)
    assert verdict(trial(shuffle, 1.0), trial(shuffle, 9.0)) == expected


def test_failures_and_calls_that_were_never_seen():
    assert verdict(trial(), trial(status=1)) == "rejected"
    assert verdict(trial(), trial(status=1), trial(status=1)) == "not-verified"
    assert verdict(trial(call(function="other")), trial(call(function="other"))) == "not-verified"


@pytest.mark.parametrize(
    ("old", "again", "new", "expected"),
    [
        ("took 2.0s, 31 items/s", "took 6.1s, 10 items/s", "took 0.3s, 900 items/s", True),
        ("braking time: 4.2", None, "braking time: 1.5", False),
        ("lap 61 s", None, "lap 59 s", False),
        ("cats ████ 0.7", None, "cats ████ 0.2", False),
        ("due 2020-01-02 at 10:00:01", None, "due 2020-01-03 at 10:00:01", False),
        ("\x1b[1m1/1\x1b[0m ━━━━ 0s 20ms/step\n1/1 [=====] - 0s\nend", None, "end", True),
        (" 5%|▌ |\r9%|▉ | 9/100 [00:01<00:09,  9.1it/s]\nend", None, "end", True),
        ("epoch 1 0.731 loss 3", "epoch 1 0.754 loss 3", "epoch 1 0.120 loss 3", True),
        ("epoch 1 0.731 loss 3", "epoch 1 0.754 loss 3", "epoch 1 0.120 loss 4", False),
        ("loss 0.7310001", "loss 0.7310002", "loss 0.7410001", False),
        ("saved in /tmp/tmpab1_x", "saved in /tmp/tmp9zzk", "saved in /tmp/tmpq", True),
        ("at 1\nat 2\nscore 7", "at 1\nscore 7", "score 7", True),
        ("at 1\nat 2\nscore 7", "at 1\nscore 7", "score 8", False),
        ("100000", None, "100001", False),
        ("3", None, "3.0", False),
        ("tracing\ntracing", None, "tracing", False),
    ],
)
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output(stream, old, again, new, expected):
    assert is_same(*(trial(**{stream: text}) for text in (old, new, again or old))) == expected


def test_a_printed_figure_may_be_rounded_only_if_the_results_were():
    assert not is_same(trial(stdout="0.30000001192"), trial(stdout="0.30000004172"))
    assert is_same(trial(f32(1), stdout="0.30000001192"), trial(f32(1.000001), stdout="0.30000004172"))


def test_a_run_s_own_time_of_day_and_a_mark_of_tracing_may_differ():
    def logged(moment, text):
        return trial(
            stdout=time.strftime(f"%Y-%m-%d %H:%M:%S {text}", time.localtime(moment)),
            span=(moment, moment + 1),
        )

    assert is_same(logged(1e9, "loss 0.5"), logged(1e9 + 90, "loss 0.5"))
    assert not is_same(logged(1e9, "loss 0.5"), logged(1e9 + 90, "loss 0.6"))
    assert is_same(trial(stdout="tracing\ntracing"), trial(stdout="tracing"), markers=("tracing",))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a.csv": b"1,2"}, {"a.csv": b"1,2"}, True),
        ({"a.csv": b"1,2"}, {"a.csv": b"1,2.0"}, False),
        ({"audit.log": b"done\ndone\n"}, {"audit.log": b"done\n"}, False),
        ({"a.csv": b"1"}, {}, False),
        ({}, {"a.csv": b"1"}, False),
        ({"a.csv": None}, {"a.csv": b"1"}, False),
        ({"model.bin": b"\0a"}, {"model.bin": b"\0b"}, False),
        ({"run-20260102-1000/loss": b"1"}, {"run-20260102-1001/loss": b"1"}, True),
        ({"saved_model.pb": b"\0many graphs"}, {"saved_model.pb": b"\0one"}, True),
    ],
)
def test_files(tmp_path, old, new, expected):
    def written(files):
        copies = {Path("/", name): content and tmp_path / "copy" for name, content in files.items()}
        (tmp_path / "copy").write_bytes(next(iter(files.values()), b"") or b"")
        return trial(files=read_written(copies))

    assert is_same(written(old), written(new)) == expected


@pytest.mark.parametrize(
    ("before", "after", "must_be_faster", "is_slower"),
    [
        ([1], [1.3], False, False),
        ([1], [2], False, True),
        ([1], [2, 1], False, False),
        ([1, 2], [2, 2], False, False),
        ([1], [1.1], True, True),
    ],
)
def test_only_clear_evidence_makes_an_edit_slower(before, after, must_be_faster, is_slower):
    old, new = ([Trial(cpu_seconds=cpu, seconds=9 - cpu) for cpu in runs] for runs in (before, after))
    assert bool(why_too_slow(old, new, TrialCriteria("step", must_be_faster=must_be_faster))) == is_slower


def test_a_native_log_line_with_the_time_of_the_run_is_left_out():
    now = time.time()
    stamp = time.strftime("%Y-%m-%d %H:%M:%S.123456", time.localtime(now))
    logged = f"{stamp}: W tensorflow/core/data/root_dataset.cc:342] Optimization loop failed\n"
    assert is_same(trial(span=(now, now)), trial(span=(now, now), stderr=logged))
