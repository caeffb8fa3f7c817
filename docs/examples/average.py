"""Average batches of readings, which come in many lengths."""

import tensorflow as tf


@tf.function
def average(readings):
    return tf.reduce_sum(readings) / readings.shape[0]


means = [average(tf.range(length, dtype=tf.float32)) for length in range(1, 61)]
print(f"{float(sum(means)):.1f}")
