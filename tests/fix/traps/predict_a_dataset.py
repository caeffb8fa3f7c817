import sys
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1, kernel_initializer="ones")])
for day in range(8):
    rows = np.full((3, 2), day, "float32")
    data = tf.data.Dataset.from_tensor_slices(rows).batch(2) if sys.argv[1:] else rows
    print(model.predict(data, verbose=0).sum())
