import sys
import tensorflow as tf

is_mean = sys.argv[1] == "mean"


def count(x):
    return x.shape[0] or 1


@tf.function
def pool(x):
    if is_mean:
        return tf.reduce_sum(x) / count(x)
    return tf.reduce_sum(x)


print(count(tf.ones(2)), [float(pool(tf.range(n, dtype=tf.float32))) for n in range(2, 10)])
