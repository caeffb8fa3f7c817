import sys
import tensorflow as tf


@tf.function
def double(x):
    return 2 * x


@tf.function
def summary(x):
    doubled = double(x)
    return tf.reduce_sum(doubled) if doubled.shape[0] == 3 else tf.reduce_max(doubled)


print([float(double(tf.ones(n))[0]) for n in range(4, 12)])
if sys.argv[1:]:
    print(float(summary(tf.ones(3))))
