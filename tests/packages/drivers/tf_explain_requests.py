"""Draw the gradients of one class for each image that arrives."""

import numpy as np
import tensorflow as tf
from tf_explain.core import VanillaGradients

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        tf.keras.Input((16, 16, 3)),
        layers.Conv2D(4, 3, activation="tanh"),
        layers.Flatten(),
        layers.Dense(3),
        layers.Softmax(),
    ]
)
explainer = VanillaGradients()
for images in np.random.default_rng(0).random((6, 1, 16, 16, 3), "float32"):
    print(round(explainer.explain((images, None), model, class_index=0).mean(), 1))
