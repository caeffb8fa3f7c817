import sys
import tensorflow as tf


@tf.function
def shrink(x, rate):
    return x * (1 - rate)


print([shrink(tf.constant(3, sys.argv[1]), 0.1 / n).numpy().item() for n in range(1, 9)])
