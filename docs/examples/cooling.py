"""Sample with a temperature that falls, from scores that a long run sharpens."""

import sys

import tensorflow as tf

settings = {"sharpness": 1.0}


@tf.function
def chances(scores, temperature):
    return tf.nn.softmax(scores / temperature)


@tf.function
def sharpened(scores):
    return scores * settings["sharpness"]


for step in range(1, int(sys.argv[1]) if sys.argv[1:] else 20):
    if step == 100:
        settings["sharpness"] = 2.0
    best = chances(sharpened(tf.range(step, dtype=tf.float32))[-1] * tf.constant([1.0, 0.9]), 10 / step)
print(f"{best[0]:.3f}")
