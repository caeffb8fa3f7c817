import logging
import sys
import tensorflow as tf

logging.basicConfig(filename="run.log", level=logging.INFO, format="%(message)s")
is_verbose = len(sys.argv) > 1


def note():
    logging.info("a new length")


@tf.function
def total(x):
    if is_verbose:
        note()
    return tf.reduce_sum(x)


print([float(total(tf.ones(n))) for n in range(2, 10)])
