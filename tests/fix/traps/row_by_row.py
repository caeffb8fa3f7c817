import sys
import numpy as np
import tensorflow as tf

table = np.ones((2, 3), "float32")
lookup = table


def total(x):
    return tf.reduce_sum(x * lookup)


for epoch in range(int(sys.argv[1])):
    for row in table if epoch >= 10 else []:
        row *= 2
    print(float(tf.function(total)(tf.ones(3))))
