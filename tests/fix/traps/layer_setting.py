import sys
import tensorflow as tf

layer = tf.keras.layers.Rescaling(2.0)


def forward(x):
    return layer(x)


for epoch in range(int(sys.argv[1])):
    if epoch == 10:
        layer.scale = 3.0
    print(float(tf.function(forward)(tf.ones(1))[0]))
