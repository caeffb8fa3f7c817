"""Stale captures and late variables: found where they are real, and nowhere else."""

import types

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_retracing

RATE = 1.0
TRACES = 0
X = np.ones((4, 2), "float32")


def findings_of(program):
    with tf_retracing.record() as report:
        program()
    return report.findings


def a_global():
    global RATE
    RATE = 1.0
    scale = tf.function(lambda x: x * RATE)
    scale(X)
    RATE = 2.0
    scale(X)


def a_closure():
    rate = 1.0

    @tf.function
    def scale(x):
        return x * rate

    scale(X)
    rate = 2.0
    scale(X)


def an_attribute_read_by_a_helper():
    class Agent:
        rate = 1.0

        def noise(self, x):
            return x * self.rate

        @tf.function
        def act(self, x):
            return self.noise(x)

    agent = Agent()
    agent.act(X)
    agent.rate = 2.0
    agent.act(X)


def an_attribute_read_in_a_loop_and_a_branch():
    class Agent(tf.Module):
        rate = 1.0

        @tf.function
        def act(self, x):
            for _ in tf.range(2):
                if x[0, 0] > 0:
                    x = x * self.rate
            return x

    agent = Agent()
    agent.act(X)
    agent.rate = 2.0
    agent.act(X)


def an_item_of_a_config():
    config = {"rate": 1.0, "unread": 0}
    scale = tf.function(lambda x: x * config["rate"])
    scale(X)
    config.update(rate=2.0, unread=1)
    scale(X)


def a_mutated_argument():
    class Settings:
        rate = 1.0

    settings, scale = Settings(), tf.function(lambda x, settings: x * settings.rate)
    scale(X, settings)
    settings.rate = 2.0
    scale(X, settings)


def a_rebound_tensor():
    rate = tf.constant(1.0)
    scale = tf.function(lambda x: x * rate)
    scale(X)
    rate = tf.constant(2.0)
    scale(X)


def a_loss_weight_that_a_callback_changes():
    schedule = types.SimpleNamespace(rate=1.0)

    def loss(y, prediction):
        return schedule.rate * tf.square(y - prediction)

    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    model.compile("sgd", loss)
    anneal = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: setattr(schedule, "rate", 2.0))
    model.fit(X, X, epochs=2, callbacks=[anneal], verbose=0)


def a_nested_function_traced_earlier():
    rate = 1.0
    inner = tf.function(lambda x: x * rate)
    outer = tf.function(lambda x: inner(x))
    inner(X)
    outer(X)
    rate = 2.0
    outer(X)


def a_custom_gradient():
    schedule = types.SimpleNamespace(rate=1.0)

    @tf.custom_gradient
    def reverse(x):
        return tf.identity(x), lambda upstream: -schedule.rate * upstream

    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.tanh(reverse(x))
        return tape.gradient(y, x)

    slope(X)
    schedule.rate = 2.0
    slope(X)


def a_callback_that_a_library_gets_late_in_a_loop():
    rate = 1.0

    @tf.function
    def scale(x):
        for step in range(20):
            x = tf.nest.map_structure(lambda item, step=step: item * (rate if step == 19 else 1.0), x)
        return x

    scale(X)
    rate = 2.0
    scale(X)


@pytest.mark.parametrize(
    ("program", "name"),
    [
        (a_custom_gradient, "schedule.rate"),
        (a_callback_that_a_library_gets_late_in_a_loop, "rate"),
        (a_global, "RATE"),
        (a_closure, "rate"),
        (an_attribute_read_by_a_helper, "self.rate"),
        (an_attribute_read_in_a_loop_and_a_branch, "self.rate"),
        (an_item_of_a_config, "config['rate']"),
        (a_mutated_argument, "settings.rate"),
        (a_rebound_tensor, "rate"),
        (a_loss_weight_that_a_callback_changes, "schedule.rate"),
        (a_nested_function_traced_earlier, "rate"),
    ],
)
def test_a_stale_value_is_named_with_both_values(program, name):
    [finding] = findings_of(program)
    assert (finding.cause, finding.argument) == ("stale-capture", name)
    [change] = finding.changes
    assert change.replace(".0", "").startswith(f"{name}: 1 when traced, 2 when run")
    assert "rate" in finding.source.lower()


def a_counter_of_traces():
    log = []

    @tf.function
    def counted(x):
        global TRACES
        TRACES += 1
        log.append(x.shape)
        return x

    for rows in (1, 2, 1, 2):
        counted(X[:rows])


def a_branch_that_is_not_taken():
    rate, is_scaled = 1.0, False
    scale = tf.function(lambda x: x * rate if is_scaled else x)
    scale(X)
    rate = 2.0
    scale(X)


def a_change_after_the_last_run_or_undone_before_the_next():
    rate = 1.0
    scale = tf.function(lambda x: x * rate)
    scale(X)
    rate = 2.0
    rate = float("1")
    scale(X)
    rate = 3.0


def a_value_that_is_only_printed():
    epoch = 0

    @tf.function
    def step(x):
        print("tracing in epoch", epoch)
        return x

    for epoch in range(3):  # noqa: B007
        step(X)


def a_value_read_on_every_call():
    rate = 1.0
    scale = tf.function(lambda x: tf.py_function(lambda x: x * rate, [x], tf.float32))
    scale(X)
    rate = 2.0
    assert scale(X)[0, 0] == 2


def a_variable():
    rate = tf.Variable(1.0)
    scale = tf.function(lambda x: x * rate)
    scale(X)
    rate.assign(2.0)
    assert scale(X)[0, 0] == 2


@pytest.mark.parametrize(
    "program",
    [
        a_counter_of_traces,
        a_branch_that_is_not_taken,
        a_change_after_the_last_run_or_undone_before_the_next,
        a_value_that_is_only_printed,
        a_value_read_on_every_call,
        a_variable,
    ],
)
def test_no_stale_value(program):
    assert findings_of(program) == []


def test_a_wrong_answer_ranks_above_any_waste():
    def program():
        wasteful = tf.function(lambda n: tf.zeros([]), autograph=False)
        for n in range(6):
            wasteful(n)
        a_closure()

    assert [finding.cause for finding in findings_of(program)] == ["stale-capture", "python-value"]


def test_a_second_optimizer_is_named_and_building_it_first_is_the_cure():
    def train_two(prepare):
        @tf.function
        def step(weight, optimizer):
            optimizer.apply_gradients([(tf.ones([]), weight)])  # here

        pairs = [(tf.Variable(1.0), tf.keras.optimizers.Adam(0.5)) for _ in range(2)]
        for weight, optimizer in pairs:
            prepare(optimizer, [weight])
            step(weight, optimizer)
        return [round(float(weight), 3) for weight, _ in pairs]

    with pytest.raises(ValueError, match="singleton"), tf_retracing.record() as report:
        train_two(lambda optimizer, variables: None)
    [finding] = report.findings
    assert (finding.cause, finding.source[-6:]) == ("late-variable", "# here")
    assert "A new Adam" in finding.reason
    assert "optimizer.build(model.trainable_variables)" in finding.fix
    assert train_two(lambda optimizer, variables: optimizer.build(variables)) == [0.5, 0.5]


@pytest.mark.skipif(not keras.__version__.startswith("2."), reason="Keras 3 has no legacy optimizers")
def test_a_legacy_optimizer_is_not_told_to_build_and_its_own_function_is_the_cure():
    def step(weight, optimizer):
        optimizer.apply_gradients([(tf.ones([]), weight)])

    def train_two(functions):
        pairs = [(tf.Variable(1.0), tf.keras.optimizers.legacy.Adam(0.5)) for _ in functions]
        for function, pair in zip(functions, pairs, strict=True):
            function(*pair)
        return [round(float(weight), 3) for weight, _ in pairs]

    with pytest.raises(ValueError, match="singleton"), tf_retracing.record() as report:
        train_two([tf.function(step)] * 2)
    assert "a tf.function of its own" in report.findings[0].fix
    assert train_two([tf.function(step), tf.function(step)]) == [0.5, 0.5]


def test_a_layer_made_inside_is_named_and_making_it_outside_is_the_cure():
    with pytest.raises(ValueError, match="singleton"), tf_retracing.record() as report:
        tf.function(lambda x: keras.layers.Dense(1)(x))(X)
    assert report.findings[0].fix.startswith("Create the Dense outside the function, and call it once")
    layer = keras.layers.Dense(1)
    expected = layer(X)
    np.testing.assert_allclose(tf.function(lambda x: layer(x))(X), expected)


def test_a_bare_variable_is_made_outside_and_assigned_inside():
    with pytest.raises(ValueError, match="singleton"), tf_retracing.record() as report:
        tf.function(lambda x: tf.Variable(x) + 1)(1.0)
    assert "set it inside with assign()" in report.findings[0].fix
    variable = tf.Variable(0.0)
    assert tf.function(lambda x: variable.assign(x) + 1)(1.0) == 2
