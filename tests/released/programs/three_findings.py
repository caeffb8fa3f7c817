"""One finding that fix cures, one whose edit it rejects, and one for which it has no edit."""

import tensorflow as tf


@tf.function
def average(readings):
    return tf.reduce_sum(readings) / readings.shape[0]


@tf.function
def weigh(text):
    return tf.strings.length(text) * (1 if tf.is_tensor(text) else 2)


@tf.function
def total(rows):
    return tf.add_n(rows)


for n in range(2, 14):
    print(
        float(average(tf.range(n, dtype=tf.float32))), int(weigh("a" * n)), int(total([tf.constant(1)] * n))
    )
