import sys
import tensorflow as tf


@tf.function
def scale(x, factor):
    return x * factor


def plain(x, factor):
    return x * round(factor)


apply = plain if sys.argv[1:] else scale
print([float(apply(tf.constant(2.0), n / 4)) for n in range(8)])
