import sys
import tensorflow as tf


@tf.function
def centre(x):
    return x - tf.reduce_mean(x, axis=list(range(1, len(x.shape))), keepdims=True)


inputs = [tf.ones((n, 3)) for n in range(2, 10)] + [tf.ones((2, 3, 4))] * len(sys.argv[1:])
print([float(tf.reduce_sum(centre(tf.cumsum(x, axis=1)) ** 2)) for x in inputs])
