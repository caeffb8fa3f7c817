import sys
import tensorflow as tf


@tf.function
def weight(x, now, then):
    return x / (now - then)


start = int(sys.argv[1])
print([float(weight(tf.constant(1.0), start + 3 * n, start + n)) for n in range(1, 9)])
