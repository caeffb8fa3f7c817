"""A case of large kernels, for `make bias-check`."""

from typing import Any

import tensorflow as tf

from tf_retracing.case import Case, Pass

case = Case(default_size=1, inputs=lambda size: (tf.ones([256, 256]), tf.ones([2_000_000])))


@case.variant()
def products(inputs: Any) -> Pass:
    """Multiply a matrix that fits in a core's cache."""
    matrix, _ = inputs
    return lambda: [tf.matmul(matrix, matrix)[0, 0] for _ in range(300)]


@case.variant()
def sums(inputs: Any) -> Pass:
    """Add up a vector that has to stream from memory."""
    _, vector = inputs
    return lambda: [tf.reduce_sum(vector + vector) for _ in range(150)]
