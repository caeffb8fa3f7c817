import logging
import time
import tensorflow as tf

logging.basicConfig(filename=".progress", level=logging.INFO, format="%(asctime)s %(message)s")


@tf.function
def total(x):
    print("Tracing with", x)
    return tf.reduce_sum(x)


start = time.perf_counter()
for n in range(2, 30):
    logging.info("total %.1f after %.1f s", total(tf.ones(n)), time.perf_counter() - start)
