import tensorflow as tf


def mean_error(x, y):
    return tf.reduce_mean(tf.abs(x - y))


total = 0.0
for step in range(8):
    x, y = tf.fill([4], float(step)), tf.ones([4])
    total += tf.function(mean_error)(x, y)
print(f"total error: {total:.1f}")
