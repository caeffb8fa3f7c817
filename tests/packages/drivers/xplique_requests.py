"""Explain requests of several sizes. The argument is the model's number of filters."""

import sys

import numpy as np
import tensorflow as tf
from xplique.attributions import GradCAM, IntegratedGradients, Saliency

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        tf.keras.Input((32, 32, 3)),
        layers.Conv2D(int(sys.argv[1]), 3, activation="relu"),
        layers.Flatten(),
        layers.Dense(10),
    ]
)
rng = np.random.default_rng(0)
explainers = [Saliency(model), IntegratedGradients(model, steps=8), GradCAM(model)]
for rows in (3, 5, 7, 6, 9, 11):
    images, labels = rng.random((rows, 32, 32, 3), "float32"), tf.one_hot(rng.integers(0, 10, rows), 10)
    print([round(float(tf.reduce_mean(explainer(images, labels))), 4) for explainer in explainers])
