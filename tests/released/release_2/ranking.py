"""The team's real code."""

import tensorflow as tf

FILMS = tf.random.stateless_normal([100, 8], seed=(1, 2))


@tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
def best_film(history):
    taste = tf.reduce_mean(tf.gather(FILMS, history), axis=0)
    return tf.argmax(tf.linalg.matvec(FILMS, taste))
