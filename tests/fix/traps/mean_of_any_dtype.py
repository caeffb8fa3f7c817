import sys
import tensorflow as tf


@tf.function
def average(x):
    return tf.reduce_sum(x) / x.shape[0]


print([average(tf.cast(tf.range(n), sys.argv[1])).numpy() for n in range(2, 12)])
