"""What the case pages say in passing, beyond their scripts and variants."""

import functools
import os
import subprocess
import sys

import attrs
import numpy as np
import pytest
import tensorflow as tf

from tf_retracing.case import keras_at_least
from tf_retracing.recorder import count_work
from tf_retracing.versions import minor_version

ONE_COMPILE = """
import tensorflow as tf
from tf_retracing.cases.xla_shapes import self_attention
tf.function(self_attention, jit_compile=True)(tf.ones((1, 3, 16)))
"""


def test_a_signature_hides_the_static_length_and_tf_shape_gives_it():
    seen = []

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def rows(x):
        seen.append(x.shape[0])
        return tf.shape(x)[0]

    assert [int(rows(tf.ones([n, 3]))) for n in (2, 5)] == [2, 5]
    assert seen == [None]


def test_a_number_needs_the_dtype_that_it_meets():
    divide, x = tf.function(lambda x, n: x / n), tf.constant(6.0)
    for wrong in (tf.constant(2), np.float64(2)):
        with pytest.raises(TypeError):
            tf.function(divide.python_function)(x, wrong)  # A copy, since 2.11 counts a trace that raises.
    assert [float(divide(x, tf.constant(n, x.dtype))) for n in (2, 3)] == [3, 2]
    assert divide.experimental_get_tracing_count() == 1


def test_temporary_attrs_objects_share_a_trace():
    @attrs.define
    class Option:
        strike: np.float32

    price = tf.function(lambda option: 2 * option.strike)
    assert [float(price(Option(np.float32(strike)))) for strike in (1, 2, 3)] == [2, 4, 6]
    assert price.experimental_get_tracing_count() == 1


def test_running_eagerly_shows_up_a_stale_value():
    settings = {"limit": 1}
    read = tf.function(lambda: tf.constant(settings["limit"]))
    read()
    settings["limit"] = 2
    tf.config.run_functions_eagerly(True)
    try:
        fresh = int(read())
    finally:
        tf.config.run_functions_eagerly(False)
    assert (int(read()), fresh) == (1, 2)


def test_a_cache_of_wrappers_misses_new_lambdas_and_more_functions_than_its_bound():
    def hits(functions):
        traced = functools.lru_cache(maxsize=4)(tf.function)
        for function in functions:
            traced(function)
        return traced.cache_info().hits

    five = [functools.partial(tf.add, number) for number in range(5)]
    assert hits(five[:4] * 2) == 4
    assert hits(five * 2) == hits(lambda x: x for _ in range(4)) == 0


def test_set_jit_leaves_keras_compiling_and_compile_alone_stops_it():
    def compiles(jit_compile):
        model = tf.keras.Sequential([tf.keras.Input((None, 2)), tf.keras.layers.Dense(1)])
        model.compile(jit_compile=jit_compile)
        with count_work() as counts:
            for length in (1, 2, 3):
                model.predict(np.ones((1, length, 2)), verbose=0)
        return counts.xla_compiles

    tf.config.optimizer.set_jit(False)
    assert (compiles(True), compiles(False)) == (3, 0)


@pytest.mark.skipif(not keras_at_least("3"), reason="Keras 2's variables are TensorFlow's")
def test_a_list_of_gradients_and_keras_3_variables_cannot_be_passed_in():
    variable, optimizer = tf.keras.Variable(1.0), tf.keras.optimizers.SGD()
    optimizer.build([variable])
    with pytest.raises(AttributeError, match="Tensor"):
        tf.function(optimizer.apply_gradients)([(tf.constant(1.0), variable)])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The page speaks of Linux's builds")
def test_from_2_18_on_xla_builds_one_function_as_several_modules(tmp_path):
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={tmp_path}"}
    subprocess.run([sys.executable, "-c", ONE_COMPILE], env=environment, check=True)
    modules = max(len(list(tmp_path.glob(pattern))) for pattern in ("*.o", "*ir-with-opt*.ll"))
    assert modules > 0
    assert (modules > 1) == (minor_version(tf.__version__) >= (2, 18))
