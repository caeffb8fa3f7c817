"""What counts as the same results, and as the same output."""

from types import SimpleNamespace

import numpy as np
import pytest

from tf_retracing.fix.same_output import printed_difference
from tf_retracing.fix.same_values import first_difference
from tf_retracing.recorder.outcomes.summaries import describe
from tf_retracing.recording.calls import Call

LARGE = np.linspace(1, 2, 100_000, dtype="float32")


def trial(results=(), stdout="", changed=(), is_concurrent=False):
    variables = tuple(describe("weights", each) for each in changed)
    calls = [
        Call("step", number, 0, "", (describe("0", result),), variables, (), False, 0, None, 0)
        for number, result in enumerate(results, 1)
    ]
    return SimpleNamespace(
        calls=calls, last_states=[], stdout=stdout, processes=1, is_concurrent=is_concurrent
    )


def with_one_changed(array, factor):
    changed = array.copy()
    changed[54_321] *= factor
    return changed


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (np.float32(1), np.float32(1.00001), True),
        (np.float32(1), np.float32(1.001), False),
        (np.float32(1e-12), np.float32(2e-12), False),
        (np.float64(0.1), np.float64(np.float32(0.1)), False),
        (np.float32("nan"), np.float32("nan"), True),
        (np.float32(1), np.float32("nan"), False),
        (np.int64(2**60), np.int64(2**60 + 1), False),
        (np.int32(1), np.float32(1), False),
        (np.ones(2), np.ones((2, 1)), False),
        (np.array([b"a"], object), np.array([b"b"], object), False),
        (LARGE, with_one_changed(LARGE, 1.000001), True),
        (LARGE, with_one_changed(LARGE, 1.01), False),
        (LARGE, LARGE[::-1], False),
    ],
)
def test_results(old, new, is_same):
    assert (first_difference(trial([old]), trial([new])) is None) == is_same


def test_a_missing_call_and_a_changed_variable_are_differences():
    assert "number of times" in first_difference(trial([1.0, 2.0]), trial([1.0])).text
    assert "weights" in first_difference(trial([1.0], changed=[1.0]), trial([1.0], changed=[1.1])).text
    assert "weights" in first_difference(trial([1.0]), trial([1.0], changed=[1.1])).text


def test_order_matters_unless_workers_shared_the_calls():
    assert first_difference(trial([1.0, 2.0]), trial([2.0, 1.0]))
    assert not first_difference(trial([1.0, 2.0], is_concurrent=True), trial([2.0, 1.0]))


@pytest.mark.parametrize(
    ("old", "again", "new", "is_same"),
    [
        ("2026-01-02 10:00:01 loss 0.5", None, "2026-01-02 10:00:07 loss 0.5", True),
        ("2026-01-02 10:00:01 loss 0.5", None, "2026-01-02 10:00:07 loss 0.6", False),
        ("took 2.0s, 31 items/s, time: 4", None, "took 0.3s, 900 items/s, time: 1", True),
        ("\x1b[1m1/1\x1b[0m ━━━━ 0s 20ms/step\n1/1 [=====] - 0s\n 5%|\r9%|\nend", None, "end", True),
        ("epoch 1 0.731 loss 3", "epoch 1 0.754 loss 3", "epoch 1 0.120 loss 3", True),
        ("epoch 1 0.731 loss 3", "epoch 1 0.754 loss 3", "epoch 1 0.120 loss 4", False),
        ("saved in /tmp/tmpab1_x", "saved in /tmp/tmp9zzk", "saved in /tmp/tmpq", True),
        ("at 1\nat 2\nscore 7", "at 1\nscore 7", "score 7", True),
        ("at 1\nat 2\nscore 7", "at 1\nscore 7", "score 8", False),
        ("0.30000001192", None, "0.30000004172", True),
        ("100000", None, "100001", False),
        ("3", None, "3.0", False),
        ("tracing\ntracing", None, "tracing", False),
    ],
)
def test_output(old, again, new, is_same):
    before, second, after = (trial(stdout=each) for each in (old, again or old, new))
    assert (printed_difference(before, after, second) is None) == is_same
