import sys
import tensorflow as tf


@tf.function
def per_pair(x):
    n = x.shape[0]
    return tf.reduce_sum(x) / (n * (n - 1))


print([float(per_pair(tf.ones(n))) for n in range(int(sys.argv[1]), int(sys.argv[1]) + 8)])
