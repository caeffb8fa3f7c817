"""The recorder leaves TensorFlow and the program as it found them."""

import gc
import traceback
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_retracing.recorder import UnsupportedTensorFlowError, tracker, watch_builds
from tf_retracing.recorder.arguments import MAX_NODES
from tf_retracing.recorder.internals import find_internals


def hooked_attributes():
    internals = find_internals()
    return (
        internals.tracer._create_concrete_function,
        internals.concrete_function._call_flat,
        internals.function.__init__,
        internals.variable_maker.__call__,
        internals.logging.warning,
        internals.traceback_utils._EXCLUDED_PATHS,
    )


def trace_once():
    tf.function(tf.square)(1.0)


def test_recordings_nest_and_restore_tensorflow():
    original = hooked_attributes()
    with pytest.raises(KeyError), watch_builds() as outer:
        trace_once()
        with watch_builds() as inner:
            trace_once()
        trace_once()
        assert hooked_attributes() != original
        raise KeyError
    trace_once()
    assert (outer.traces, inner.traces) == (3, 1)
    assert hooked_attributes() == original


def test_recordings_may_end_in_any_order():
    original = hooked_attributes()
    first, second = watch_builds(), watch_builds()
    early, late = first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    trace_once()
    second.__exit__(None, None, None)
    assert (early.traces, late.traces) == (0, 1)
    assert hooked_attributes() == original


def test_nothing_is_kept_alive():
    class Settings:
        pass

    def work():
        settings, tensor, variable = Settings(), tf.ones([1, 2]), tf.Variable(1.0)
        function = tf.function(lambda *arguments: arguments[0] * 2, jit_compile=True, autograph=False)
        function(tensor, settings, variable)
        graph = function.get_concrete_function(tensor, settings, variable).graph
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        model.predict(np.ones((1, 2)), verbose=0)
        return [weakref.ref(value) for value in (settings, tensor, variable, function, graph, model)]

    def survivors():
        references = work()
        keras.backend.clear_session()
        for _ in range(3):
            gc.collect()
        return [reference() is not None for reference in references]

    unrecorded = survivors()
    with watch_builds() as recording:
        assert survivors() == unrecorded
    assert not any(unrecorded[:2])
    assert recording.traces > 0


def test_a_temporary_argument_dies_at_once():
    class Settings:
        pass

    f = tf.function(lambda settings: tf.zeros([]), autograph=False)
    with watch_builds():
        settings = Settings()
        reference = weakref.ref(settings)
        f(settings)
        del settings
        assert reference() is None


def test_errors_do_not_mention_the_recorder():
    with watch_builds(), pytest.raises(ZeroDivisionError) as failure:
        tf.function(lambda: 1 / 0, autograph=False)()
    assert "recorder/hooks" not in "".join(traceback.format_tb(failure.tb))


def test_what_a_trace_stores_is_bounded_and_shared():
    f = tf.function(lambda table, step: tf.zeros([]), autograph=False)
    table = list(range(MAX_NODES + 500))
    with watch_builds() as recording:
        f(table, 0)
        f(table, 1)
    first, second = (dict(build.arguments.children) for build in recording.builds)
    assert len(first["table"].children) == MAX_NODES
    assert first["table"] is second["table"]
    assert first["step"] != second["step"]


def test_an_unreadable_trace_still_counts(monkeypatch):
    monkeypatch.setattr(tracker, "KEY_NAMES", ())
    with watch_builds() as recording:
        assert tf.function(tf.square)(3.0) == 9
    assert recording.traces == 1


@pytest.mark.parametrize("name", ["_create_concrete_function", "_maybe_define_function"])
def test_a_missing_hook_point_is_an_error(monkeypatch, name):
    monkeypatch.delattr(find_internals().tracer, name)
    with pytest.raises(UnsupportedTensorFlowError, match="internals have moved"), watch_builds():
        pass


def test_a_hook_point_that_is_no_longer_used_is_an_error(monkeypatch):
    monkeypatch.setattr(find_internals().tracer, "_maybe_define_function", lambda *arguments: None)
    with pytest.raises(UnsupportedTensorFlowError, match="lookup has changed"), watch_builds():
        pass


def test_a_hook_point_with_new_parameters_is_an_error(monkeypatch):
    monkeypatch.setattr(find_internals().concrete_function, "_call_flat", lambda self, inputs, options: None)
    with pytest.raises(UnsupportedTensorFlowError, match="runs a graph has changed"), watch_builds():
        pass
