import sys
import tensorflow as tf

layers = [tf.keras.layers.Dense(1, kernel_initializer="ones") for _ in range(2)]
for layer in layers:
    layer.build((None, 1))


def count(x):
    return x * sum(len(each.trainable_weights) for each in layers)


for epoch in range(int(sys.argv[1])):
    layers[0].trainable = epoch < 10
    print(float(tf.function(count)(tf.constant(1.0))))
