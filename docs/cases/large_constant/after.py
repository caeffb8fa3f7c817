import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
table = rng.random((40_000, 125), "float32")
table = tf.constant(table)


def best_item(query):
    scores = tf.linalg.matvec(table, query)
    return tf.argmax(scores)


print(f"best item: {best_item(tf.ones([125]))}")
