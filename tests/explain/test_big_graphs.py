"""Unrolled loops and large constants are found on their line, and the advice cures them."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.explain import rule

X = tf.fill((2, 3), 0.5)
STEPS = 40
TABLE = np.ones((3, 1_000_000), "float32")


@pytest.fixture(autouse=True)
def small_loops_count(monkeypatch):
    """Lower the number of operations that a finding needs, which keeps these tests quick."""
    monkeypatch.setattr(rule, "MANY_OPERATIONS", 100)


def recorded(function, *arguments, calls=1):
    traced = tf.function(function)
    with tf_retracing.record() as report:
        for _ in range(calls):
            result = traced(*arguments)
    return report, result


def line_with(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


def step(x):
    return tf.tanh(x * x + x)


def for_loop(x):
    x = x + 1
    for _ in range(STEPS):
        x = step(x)
    return x


def while_loop(x):
    done = 0
    while done < STEPS:
        x = tf.tanh(x * x + x)
        done += 1
    return x


def comprehension(x):
    x = x + 1
    return tf.add_n([tf.tanh(x * x + x) for _ in range(STEPS)])


def generator(x):
    x = x + 1
    return sum(tf.tanh(x * x + x) for _ in range(STEPS))


def nested_short_loops(x):
    for _outer in range(8):
        for _ in range(5):
            x = step(x)
    return x


def graph_loop(x):
    x = x + 1
    for _ in tf.range(STEPS):
        x = step(x)
    return x


def short_loop(x):
    for _ in range(8):
        x = step(step(step(step(step(x)))))
    return x


@pytest.mark.parametrize("autograph", [True, False])
@pytest.mark.parametrize(
    ("function", "text"),
    [
        (for_loop, "for _"),
        (while_loop, "while done"),
        (comprehension, "for _"),
        (generator, "for _"),
        (nested_short_loops, "for _"),
    ],
)
def test_a_python_loop_is_named_by_its_line(function, text, autograph):
    with tf_retracing.record() as report:
        tf.function(function, autograph=autograph)(X)
    [finding] = report.findings
    assert finding.cause == "unrolled-loop"
    assert finding.file.endswith("test_big_graphs.py")
    assert text in finding.source
    # AutoGraph runs the first round of a while loop apart from the rest.
    assert f"put {STEPS - (autograph and function is while_loop)} copies" in finding.reason
    assert report.graphs[0].advice == "See finding 1."


def test_a_short_outer_loop_adds_up_the_copies_of_an_inner_one():
    def five_times_twenty(x):
        for _outer in range(5):
            for _ in range(20):
                x = step(step(x))
        return x

    with tf_retracing.record() as report:
        tf.function(five_times_twenty)(X)
    [finding] = report.findings
    assert "put 100 copies" in finding.reason


def test_a_loop_over_tf_range_cures_it():
    (before, expected), (after, result) = recorded(for_loop, X), recorded(graph_loop, X)
    assert "tf.range" in before.findings[0].fix
    assert (after.findings, after.notes) == ([], [])
    assert after.graphs[0].operations < before.graphs[0].operations / 3
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_a_short_loop_is_no_finding():
    report, _ = recorded(short_loop, X)
    assert (report.findings, report.notes) == ([], [])


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_loop_over_layers_is_a_finding_only_if_they_are_one_layer(is_shared):
    layers = [keras.layers.Dense(3) for _ in range(1 if is_shared else STEPS)]
    for layer in layers:
        layer.build((None, 3))

    def deep(x):
        for depth in range(STEPS):
            x = layers[depth % len(layers)](x)
        return x

    assert [finding.cause for finding in recorded(deep, X)[0].findings] == ["unrolled-loop"] * is_shared


def test_a_stack_of_different_layers_is_no_finding_with_dropout_or_with_numpy_weights():
    layers = [layer for _ in range(STEPS) for layer in (keras.layers.Dense(3), keras.layers.Dropout(0.1))]
    matrices = [np.ones((3 + depth, 4 + depth), "float32") for depth in range(STEPS)]

    def deep(x):
        for layer in layers:
            x = layer(x, training=True)
        for matrix in matrices:
            x = step(x @ matrix)
        return x

    deep(X)
    assert recorded(deep, X)[0].findings == []


def test_a_loop_that_updates_each_variable_is_no_finding():
    variables = [tf.Variable(1.0) for _ in range(STEPS)]

    def descend():
        with tf.GradientTape() as tape:
            loss = tf.add_n([variable * variable for variable in variables])
        scaled = [gradient / 4 for gradient in tape.gradient(loss, variables)]
        clipped = [tf.clip_by_norm(gradient, 1.0) for gradient in scaled]
        for variable, gradient in zip(variables, clipped, strict=True):
            variable.assign_sub(0.1 * gradient)

    report, _ = recorded(descend)
    assert (report.findings, report.notes) == ([], [])


def test_a_graph_that_repays_its_unrolling_gets_a_note():
    report, _ = recorded(for_loop, X, calls=rule.REPAYING_RUNS)
    [note] = report.notes
    assert (report.findings, report.is_complete) == ([], True)
    assert f"test_big_graphs.py:{line_with(for_loop, 'for _')}" in note
    assert f"ran {rule.REPAYING_RUNS} times" in note


def test_a_loop_whose_runs_are_not_seen_gets_a_note():
    with tf_retracing.record() as report:
        list(tf.data.Dataset.from_tensors(X).map(for_loop))
    assert report.findings == []
    assert "Its runs couldn't be counted" in report.notes[0]


def test_taking_unroll_out_cures_a_recurrent_layer():
    series, results = tf.ones((2, STEPS, 3)), []
    for unroll in (True, False):
        layer = keras.layers.SimpleRNN(2, unroll=unroll)
        layer.build(series.shape)
        layer.set_weights([np.full(weight.shape, 0.1) for weight in layer.weights])
        results.append(recorded(lambda x, layer=layer: layer(x), series))
    (before, expected), (after, result) = results
    [finding] = before.findings
    assert "SimpleRNN layer has unroll=True" in finding.reason
    assert after.findings == []
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def project(table):
    def projected(x):
        x = x + 1
        return tf.reduce_max(tf.matmul(x, table))

    return projected


def test_a_large_array_is_named_with_its_size_and_a_tensor_or_a_variable_cures_it():
    function = project(TABLE)
    with tf_retracing.record() as report:
        graph = tf.function(function).get_concrete_function(X)
    [finding] = report.findings
    assert (finding.cause, finding.line) == ("large-constant", line_with(function, "matmul"))
    assert finding.changes == ("float32 array of shape (3, 1000000): 12.0 MB",)
    assert report.graphs[0].constant_bytes == pytest.approx(TABLE.nbytes, abs=100)
    for table in (tf.constant(TABLE), tf.Variable(TABLE, trainable=False)):
        cured, result = recorded(project(table), X)
        assert (cured.findings, float(result)) == ([], float(graph(X)))
        assert cured.graphs[0].constant_bytes < 100


@pytest.mark.parametrize(
    "function",
    [
        project(TABLE[:, :1000]),
        lambda x: tf.constant(1.0, shape=TABLE.shape),
        lambda x: tf.zeros(TABLE.shape),
    ],
)
def test_a_small_array_or_a_filled_one_is_no_finding(function):
    with tf_retracing.record() as report:
        tf.function(function, autograph=False).get_concrete_function(X)
    assert report.findings == []


def test_many_small_arrays_add_up():
    rows = list(TABLE.reshape(300, -1))
    with tf_retracing.record() as report:
        tf.function(lambda: tf.stack(rows)).get_concrete_function()
    assert [finding.cause for finding in report.findings] == ["large-constant"]


def test_a_trace_that_dies_of_the_limit_is_a_finding():
    function = project(np.zeros((3, 180_000_000), "float32"))
    with pytest.raises(ValueError, match="2GB"), tf_retracing.record() as report:
        tf.function(function)(X)
    [finding] = report.findings
    assert (finding.cause, finding.line) == ("large-constant", line_with(function, "matmul"))
    assert "2,160 MB" in finding.reason


def test_a_budget_counts_traces_and_not_size():
    with tf_retracing.trace_budget(retraces=0) as report:
        tf.function(for_loop)(X)
    assert report.findings[0].cause == "unrolled-loop"
