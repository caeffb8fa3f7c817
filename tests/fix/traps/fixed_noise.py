import tensorflow as tf

tf.random.set_seed(0)


def preview(x):
    return x + tf.random.normal([], seed=7)  # The same noise each time, so that previews can be compared.


print([float(tf.function(preview)(tf.constant(1.0 * n))) for n in range(8)])
