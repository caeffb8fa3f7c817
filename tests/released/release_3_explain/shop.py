"""Retraces in three ways, and ignores one. recording/ and explain.json are what `5b033a5` made of it."""

import tensorflow as tf


@tf.function
def discount(price, rate):
    return price * (1 - rate)


total = tf.function(tf.reduce_sum)
double = tf.function(lambda x: 2 * x, jit_compile=True, input_signature=[tf.TensorSpec([None])])
for day in range(1, 7):
    discount(tf.ones(2), day / 10)
    double(tf.ones(3 * day))
    total(tf.ones(3 * day))  # tf-retracing: ignore[shape]
