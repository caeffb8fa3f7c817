import tensorflow as tf


@tf.function
def jacobian(angles):
    with tf.GradientTape() as tape:
        tape.watch(angles)
        heights = tf.sin(tf.cumsum(angles))
    return tape.jacobian(heights, angles)


for step in range(6):
    slopes = jacobian(tf.fill([3], 0.1 * step))
print(f"sum of slopes: {tf.reduce_sum(slopes):.3f}")
