"""Draw a Grad-CAM heat map for each class. The argument is the number of classes."""

import sys

import numpy as np
import tensorflow as tf
from tf_explain.core.grad_cam import GradCAM

tf.keras.utils.set_random_seed(0)
layers, classes = tf.keras.layers, int(sys.argv[1])
model = tf.keras.Sequential(
    [tf.keras.Input((16, 16, 3)), layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(classes, "softmax")]
)
images = np.random.default_rng(0).random((4, 16, 16, 3), "float32")
explainer = GradCAM()
for label in range(classes):
    print(label, round(explainer.explain((images, None), model, label).mean(), 1))
