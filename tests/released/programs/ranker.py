"""Score each visitor's history, with a temperature that cools as the day goes on."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
films = tf.constant(rng.normal(size=(100, 8)), tf.float32)


@tf.function
def taste(request):
    return request["weight"] * tf.reduce_mean(tf.gather(films, request["ids"]), axis=0)


@tf.function
def choose(profile, temperature):
    return tf.nn.softmax(tf.linalg.matvec(films, profile) / temperature)


for hour in range(6):
    for _ in range(10):
        ids = tf.constant(rng.integers(0, 100, size=rng.integers(1, 30)))
        profile = taste({"ids": ids, "weight": tf.constant(0.5)})
        chances = choose(profile, 1 / (1 + hour))
print("last choice:", int(tf.argmax(chances)))
