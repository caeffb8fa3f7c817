"""Weigh three options as a temperature falls, and pick the best two of ever more."""

import sys

import tensorflow as tf

steps = int(sys.argv[1]) if sys.argv[1:] else 20
settings = {"sharpness": 1.0}


@tf.function
def chances(scores, temperature):
    return tf.nn.softmax(scores / temperature)


@tf.function
def best_two(scores):
    return tf.math.top_k(scores, 2).values * settings["sharpness"]


for step in range(2, steps):
    if step == 100:
        settings["sharpness"] = 2.0
    odds = chances(tf.range(3.0), 10 / step)
    finalists = best_two(tf.range(step, dtype=tf.float32))
print(f"{odds[0]:.3f} {finalists[0]:.0f}")
