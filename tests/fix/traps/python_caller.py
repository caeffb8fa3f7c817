import sys
import tensorflow as tf


@tf.function
def scale(x, factor):
    return x * factor


print([float(scale(tf.constant(2.0), n / 4)) for n in range(8)])
if sys.argv[1:]:
    print(float(scale(2.0, 3.0)))
