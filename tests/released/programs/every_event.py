"""Makes the recorder write each kind of event. recording_1/ is its recording."""

import numpy as np
import tensorflow as tf

bonus = 1.0


@tf.function
def pay(rate):
    return tf.ones(2) * rate + bonus


@tf.function
def remember(x):
    return tf.Variable(x)


double = tf.function(lambda x: 2 * x, jit_compile=True, input_signature=[tf.TensorSpec([None])])
model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
for step in range(1, 7):
    pay(1 / step)
    double(tf.ones(3 * step))
    model.predict(np.ones((1, 2)), verbose=0)
bonus = 2.0
pay(1.0)
try:
    remember(1.0)
except ValueError:
    print("refused")
