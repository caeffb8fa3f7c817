"""Checks which constructs count as understood, going by a program's source alone."""

import textwrap

import libcst as cst
import pytest

from tf_retracing.fix.safety import Program, sharing_assumptions
from tf_retracing.fix.source import Project

PROGRAM = """
import os, time, random
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tensorflow import keras
RATE, sizes, config, table = 0.1, [1, 2], {{"lr": 1}}, np.ones(3)
weights = tf.Variable(1.0)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, activation="relu")])
seen = []

def double(x):
    return 2 * x

@tf.function
def step(x):
{body}
    return x

{rest}
"""
LOOP = "for n in range(9):\n    step(tf.ones(n))"


@pytest.fixture
def assumptions(write):
    def assumptions(body="pass", rest=LOOP):
        path = write(PROGRAM.format(body=textwrap.indent(body, "    "), rest=rest))
        program = Program([str(path)], Project())
        wrapper = next(program.nodes(cst.Decorator)).decorator
        return sharing_assumptions(program, wrapper, lambda node: False)

    return assumptions


@pytest.mark.parametrize(
    "body",
    [
        "x = tf.nn.relu(x) * RATE + sizes[0] * config['lr'] * table",
        "weights.assign_add(tf.reduce_sum(model(x)))",
        "x = double(x)",
        "print('Tracing step')",
        "if x is None:\n    raise ValueError(describe(x))",
    ],
)
def test_understood_code_has_no_assumption(assumptions, body):
    assert assumptions(body) == []


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("seen.append(x)", "seen.append"),
        ("alias = seen\nalias += [1]", "alias = seen"),
        ("step.calls += 1", "step.calls += 1"),
        ("global RATE\nRATE = 2", "RATE"),
        ("x = x + np.random.rand()", "np.random.rand"),
        ("x = x + random.random()", "random.random"),
        ("x = x + time.time()", "time.time"),
        ("x = x + tf.random.normal([])", "tf.random.normal"),
        ("tf.io.gfile.makedirs('out')", "makedirs"),
        ("x = tf.an_operation_of_a_later_release(x)", "an_operation_of_a_later_release"),
        ("x = defined_nowhere(x)", "defined_nowhere"),
        ("print('Tracing', RATE)", "print('Tracing', RATE)"),
        ("print('One more batch')", "One more batch"),
        ("if RATE:\n    x = -x", "Every branch"),
        ("for size in sizes:\n    x = x * size", "Every branch"),
        ("x = tf.nn.softmax(x, sizes[0])", "rank is unknown"),
        ("x = x + model.trainable_variables[0]", "model.trainable_variables"),
        ("x = x * x.shape[0]", "when the size is None"),
        ("try:\n    x = x[3]\nexcept ValueError:\n    pass", "try:"),
    ],
)
def test_anything_else_in_the_traced_code_is_an_assumption(assumptions, body, named):
    assert named in " ".join(assumptions(body))


@pytest.mark.parametrize(
    ("rest", "named"),
    [
        ("try:\n    step(1)\nexcept ValueError:\n    pass", "except ValueError"),
        ("def main():\n    step(1)\ntry:\n    main()\nexcept Exception:\n    pass", "except Exception"),
        ("import contextlib\nwith contextlib.suppress(ValueError):\n    step(1)", "suppress"),
        ("for n in sizes:\n    try:\n        step(n)\n    finally:\n        continue", "finally:"),
        (f"class A:\n    def set(self):\n        super().__setattr__('gain', 2)\n{LOOP}", "__setattr__"),
        ("list(map(step, sizes))", "receives `step`"),
        ("def handler(event):\n    return step(event)", "calls `handler`"),
        (f"globals()['RATE'] = 2\n{LOOP}", "globals()"),
        (f"tf.nn.relu = tf.tanh\n{LOOP}", "tf.nn.relu = tf.tanh"),
        (f"keras.backend.set_floatx('float64')\n{LOOP}", "set_floatx"),
    ],
)
def test_a_caller_or_a_change_that_the_source_hides_is_an_assumption(assumptions, rest, named):
    assert named in " ".join(assumptions(rest=rest))


def test_an_array_made_from_unpacked_arguments_may_share_its_memory(assumptions):
    def capturing(array):
        return assumptions("x = x * view", f"raw = np.ones(3)\nview = {array}\n{LOOP}\n    raw[0] += 1")

    assert capturing("np.array(raw)") == []
    assert "view" in " ".join(capturing("np.array(raw, **{'copy': False})"))


def test_assumptions_past_the_first_few_are_named_by_their_lines(assumptions):
    *_, rest = assumptions(rest="try:\n    step(1)\nexcept ValueError:\n    pass\n" * 4)
    assert rest == "The same holds at program.py:29, program.py:33."


def test_an_attribute_that_is_only_compared_hides_nothing(assumptions):
    comparison = "same = getattr(getattr(os, 'sep', None), 'real', None) is getattr(os, 'name')"
    assert assumptions(rest=f"{comparison}\n{LOOP}") == []


def test_specific_assumptions_come_first_and_each_library_gets_one_line(assumptions):
    calls = [f"x = tfp.distributions.{name}(x, 1.0).log_prob(x)" for name in ("Normal", "Gamma", "Beta")]
    found = assumptions("\n".join([*calls, "x = x + time.time()", "x = x * RATE"]), f"{LOOP}\n    RATE /= 2")
    assert len(found) == 3
    assert "`RATE` never changes" in found[0]
    assert "tensorflow_probability" in found[1]
    assert "time.time" in found[2]
