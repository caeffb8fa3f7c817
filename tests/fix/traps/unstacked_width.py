import sys
import tensorflow as tf


@tf.function
def peaks(x):
    return tf.add_n([tf.reduce_max(column) for column in tf.unstack(x, axis=1)])


print([float(peaks(tf.ones((rows, int(width))))) for width in sys.argv[1:] for rows in range(2, 9)])
