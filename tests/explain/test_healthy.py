"""Programs that trace more than once, for good reasons, get no finding."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing

HEALTHY = []


def healthy(program):
    HEALTHY.append(program)
    return program


def ones(*shape):
    return np.ones(shape, "float32")


def small_model():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


class Counter(tf.Module):
    total = None

    @tf.function(autograph=False)
    def add(self, x):
        if self.total is None:
            self.total = tf.Variable(0.0)
        return self.total.assign_add(tf.reduce_sum(x))


@healthy
def last_batches_and_a_training_flag():
    step = tf.function(lambda x, training: x, autograph=False)
    for _ in range(3):
        for last, training in ((5, True), (7, False), (3, False)):
            for rows in [8] * 4 + [last]:
                step(ones(rows), training)
    step(ones(1), False)


@healthy
def a_few_instances_that_create_variables():
    counters = [Counter() for _ in range(6)]
    for _ in range(12):
        for counter in counters:
            counter.add(ones(2))


@healthy
def a_few_models_used_one_after_another():
    for _ in range(5):
        model = small_model()
        model.fit(ones(12, 2), ones(12, 1), batch_size=1, verbose=0)
        model.predict(ones(2, 2), verbose=0)


@healthy
def a_step_function_for_each_model():
    def make_step(weights):
        return tf.function(lambda: [weight.assign_add(1.0) for weight in weights], autograph=False)

    for depth in range(1, 6):
        step = make_step([tf.Variable(0.0) for _ in range(depth)])
        for _ in range(20):
            step()


@healthy
def long_lived_objects_as_arguments():
    layers = [tf.Module() for _ in range(6)]
    apply = tf.function(lambda layer, x: x, autograph=False)
    for _ in range(15):
        for layer in layers:
            apply(layer, ones(1))


@healthy
def power_of_two_buckets():
    f = tf.function(lambda x: x, autograph=False)
    for length in range(1, 200, 2):
        f(ones(1 << (length - 1).bit_length()))


@healthy
def xla_buckets():
    f = tf.function(tf.square, jit_compile=True, input_signature=[tf.TensorSpec([None])])
    for length in (10, 20, 30, 40, 50) * 12:
        f(ones(length))


@healthy
def many_different_functions():
    for op in (tf.sin, tf.cos, tf.tan, tf.exp, tf.abs, tf.square, tf.sqrt):
        tf.function(op)(ones(1))


@healthy
def one_long_pipeline():
    dataset = tf.data.Dataset.range(2)
    for op in (tf.abs, tf.square, tf.negative, tf.sign, tf.identity, tf.ones_like, tf.zeros_like):
        dataset = dataset.map(op, name="step")
    for _ in range(8):
        list(dataset)


@healthy
def fit_with_validation():
    small_model().fit(ones(10, 2), ones(10, 1), validation_split=0.3, batch_size=4, epochs=7, verbose=0)


@healthy
def nested_function_under_a_few_callers():
    block = tf.function(lambda x: x + 1, autograph=False)
    for width in (2, 20):
        network = tf.function(lambda x: [block(x[:n]) for n in (1, -1, None)], autograph=False)
        network(ones(5, width))


@pytest.mark.parametrize("program", HEALTHY)
def test_healthy(program):
    with tf_retracing.record() as report:
        program()
    assert report.traces + report.xla_compiles >= 5
    assert report.findings == []


def a_search_of_dropout_rates():
    for rate in (0.1, 0.2, 0.3, 0.4, 0.5):
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dropout(rate), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.train_on_batch(ones(2, 2), ones(2, 1))


def one_fit_and_one_score_for_each_fold():
    model = small_model()
    for _ in range(7):
        model.fit(ones(8, 2), ones(8, 1), batch_size=4, verbose=0)
        model.evaluate(ones(2, 2), ones(2, 1), verbose=0)


def a_handful_of_nested_traces():
    inner = tf.function(lambda x, axis: x + axis, autograph=False)
    tf.function(lambda x: [inner(x, axis) for axis in range(7)], autograph=False)(ones(1))


def five_functions_that_tensorflow_takes_for_one():
    functions = [tf.function(lambda x: x, autograph=False) for _ in range(5)]
    for function in functions * 12:
        function(ones(1))


@pytest.mark.parametrize(
    ("program", "note"),
    [
        (a_search_of_dropout_rates, "differ in architecture"),
        (one_fit_and_one_score_for_each_fold, "one for each training"),
        (a_handful_of_nested_traces, "doesn't recur"),
        (
            five_functions_that_tensorflow_takes_for_one,
            "for a finding. TensorFlow's warning about it is harmless",
        ),
    ],
)
def test_work_that_is_no_fault_is_a_note(program, note):
    with tf_retracing.record() as report:
        program()
    assert report.findings == []
    assert note in report.notes[0]
    assert "tf-retracing: No " in str(report)


def test_saving_and_loading(tmp_path):
    model = keras.Sequential([keras.Input((2,)), *(keras.layers.Dense(2) for _ in range(5))])
    with tf_retracing.record() as report:
        if hasattr(model, "export"):
            model.export(str(tmp_path))
        else:
            tf.saved_model.save(model, str(tmp_path))
        tf.saved_model.load(str(tmp_path))
    assert report.traces > 0
    assert report.findings == []
