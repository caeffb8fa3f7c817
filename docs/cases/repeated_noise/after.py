import tensorflow as tf

tf.keras.utils.set_random_seed(0)


@tf.function
def noise(scale):
    return scale * tf.random.normal([])


for scale in (1.0, 0.5, 0.25, 0.125):
    draw = noise(tf.constant(scale)) / scale
    print(f"{draw:.3f}", end=" ")
