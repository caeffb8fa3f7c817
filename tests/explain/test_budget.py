"""Trace budgets, in any test framework."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_retracing import TraceBudgetExceeded, trace_budget


@pytest.fixture
def double():
    return tf.function(lambda x: 2 * x, autograph=False)


def test_first_traces_are_allowed_by_default(double):
    layer = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x = np.ones((8, 2), "float32")
    with trace_budget() as report:
        double(x)
        double(x)
        tf.function(lambda x: layer(x), autograph=False)(x)  # Creates variables, so it is traced twice.
        model.fit(x, x[:, :1], validation_data=(x, x[:, :1]), epochs=2, verbose=0)
    assert report.traces > 5


def test_one_retrace_fails_with_its_diagnosis(double):
    with pytest.raises(AssertionError) as failure, trace_budget(retraces=0):
        double(tf.ones(2))
        double(tf.ones(3))
    assert "1 retrace, 0 allowed" in str(failure.value)
    assert "x: shape (2,) → (3,)" in str(failure.value)


def test_a_function_warmed_up_before_the_block(double):
    double(tf.ones(2))
    with trace_budget(0):
        double(tf.ones(2))
    with pytest.raises(TraceBudgetExceeded, match=r"x: shape \(2,\) → \(5,\)"), trace_budget():
        double(tf.ones(5))


def test_a_new_function_in_a_loop_is_a_retrace():
    with pytest.raises(TraceBudgetExceeded, match="new-function"), trace_budget():
        for _ in range(2):
            tf.function(tf.square)(1.0)


def test_an_xla_recompile_is_a_retrace():
    f = tf.function(tf.square, jit_compile=True, input_signature=[tf.TensorSpec([None])])
    with pytest.raises(TraceBudgetExceeded, match="xla-shape"), trace_budget():
        f(tf.ones(2))
        f(tf.ones(3))


def test_limits_are_inclusive(double):
    with trace_budget(3, retraces=2):
        for n in range(3):
            double(n)
    with pytest.raises(TraceBudgetExceeded, match="3 traces, 2 allowed"), trace_budget(2):
        for n in range(3, 6):
            double(n)


def test_first_traces_over_the_limit_are_listed(double):
    with pytest.raises(TraceBudgetExceeded, match=r"test_budget.py:\d+: <lambda>, 1 trace"), trace_budget(0):
        double(1)


def test_the_blocks_own_error_comes_first(double):
    with pytest.raises(KeyError), trace_budget(0):
        double(1)
        raise KeyError


def test_as_a_decorator(double):
    call = trace_budget()(lambda value: double(value))
    call(1)
    with pytest.raises(TraceBudgetExceeded):
        call(2)


def test_a_pass_that_depends_on_earlier_traces_is_loud(double, recwarn):
    double(1), double(2)
    with trace_budget(traces=0):
        double(1), double(2)
    with trace_budget():
        double(1)
    assert not recwarn
    with pytest.warns(UserWarning, match="holds only because <lambda> had been traced"), trace_budget():
        double(1), double(2)


def test_a_failure_that_depends_on_earlier_traces_says_so_and_a_copy_is_free_of_them(double):
    double(1)
    with pytest.raises(TraceBudgetExceeded, match=r"before this block.*f.python_function"), trace_budget():
        double(2)
    with trace_budget():
        assert tf.function(double.python_function)(2) == 4


def test_a_budget_that_checks_nothing_is_loud():
    with pytest.warns(UserWarning, match="never entered"):
        trace_budget(0)
    with pytest.warns(UserWarning, match="before the function's body"):
        trace_budget()(lambda: (yield))


@pytest.mark.parametrize("limit", [-1, 1.5, "2", True])
def test_bad_limit(limit):
    with pytest.raises(ValueError, match="retraces must be a whole number"):
        trace_budget(retraces=limit)
