"""What the case pages say in passing, beyond their scripts and variants."""

import attrs
import numpy as np
import pytest
import tensorflow as tf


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
