import tensorflow as tf


def draw():
    return tf.random.normal([])


for epoch in range(8):
    tf.random.set_seed(epoch)
    print(float(tf.function(draw)()))
