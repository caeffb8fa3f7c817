import sys
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1, kernel_initializer="ones")])
model.compile("sgd", lambda wanted, got: tf.reduce_max(tf.abs(wanted - got)))
for day in range(8):
    x = np.arange(2.0 * int(sys.argv[1]), dtype="float32").reshape(-1, 2) + day
    print(round(model.evaluate(x, x[:, :1], verbose=0), 3))
