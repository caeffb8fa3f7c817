import sys
import tensorflow as tf


def pool(x):
    return tf.reduce_sum(x) if x.shape[0] == 1 else tf.reduce_max(x) + 1


for rows in [3] * 8 + [int(each) for each in sys.argv[1:]]:
    print(float(tf.function(pool, reduce_retracing=True)(tf.ones(rows))))
