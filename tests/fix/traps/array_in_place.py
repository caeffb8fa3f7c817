import sys
import numpy as np
import tensorflow as tf

mask = np.ones(4, "float32")


def masked(x):
    return tf.reduce_sum(x * mask)


for epoch in range(int(sys.argv[1])):
    if epoch == 10:
        mask[:2] = 0
    print(float(tf.function(masked)(tf.ones(4))))
