import sys
import tensorflow as tf

layer = tf.keras.layers.Dense(2, kernel_initializer="ones")
layer.build((None, 3))


@tf.function
def project(x):
    return tf.reduce_sum(layer(x))


inputs = [tf.ones((n, 3)) for n in range(2, 10)] + [tf.ones((2, 5, 3))] * len(sys.argv[1:])
print([float(project(x)) for x in inputs])
