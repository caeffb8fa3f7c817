"""Where stale captures can't be looked for, the report says so, and is not called complete."""

import sys

import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.recorder.captures import bytecode, watcher_works


def ignore_everything(frame, event, argument):
    return None


def forget_bytecode():
    watcher_works.cache_clear()
    bytecode.read_code.cache_clear()


def check_admits(report, reason):
    [note] = report.notes
    assert note.startswith("Stale captures weren't looked for")
    assert reason in note
    assert "no finding in what could be seen" in str(report)


@pytest.fixture
def restored_tracer():
    before = sys.gettrace()
    yield
    sys.settrace(before)


@pytest.fixture
def unknown_bytecode(monkeypatch):
    """Make the bytecode unreadable, as on a Python that has renamed an instruction."""
    monkeypatch.setattr(bytecode, "_ATTRIBUTES", ())
    forget_bytecode()
    yield
    forget_bytecode()


def test_on_a_python_whose_bytecode_is_unknown(unknown_bytecode):
    with tf_retracing.record() as report:
        tf.function(lambda: tf.zeros([]), autograph=False)()
    check_admits(report, "self-test failed on Python 3.")


def test_under_another_tracer(restored_tracer):
    sys.settrace(ignore_everything)
    with tf_retracing.record() as report:
        tf.function(lambda: tf.zeros([]), autograph=False)()
    check_admits(report, "a debugger or coverage")
    assert sys.gettrace() is ignore_everything


def test_when_a_tracer_takes_over_during_a_trace(restored_tracer):
    with tf_retracing.record() as report:
        tf.function(lambda: sys.settrace(ignore_everything), autograph=False)()
    check_admits(report, "a debugger or coverage")
    assert sys.gettrace() is ignore_everything


def test_past_the_limit_of_instructions():
    with tf_retracing.record() as report:
        tf.function(lambda: tf.constant(sum(n for n in range(30_000))), autograph=False)()
    check_admits(report, "long trace")
