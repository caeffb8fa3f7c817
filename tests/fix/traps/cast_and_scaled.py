import sys
import tensorflow as tf


@tf.function
def label(x, key):
    return x * key, tf.cast(key, tf.int64)


first = int(sys.argv[1])
print([int(label(tf.constant(1.0), key)[1]) for key in range(first, first + 8)])
