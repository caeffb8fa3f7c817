import sys
import tensorflow as tf

import knobs


def step(x):
    return x * knobs.gain


for epoch in range(int(sys.argv[1])):
    knobs.schedule(epoch)
    print(float(tf.function(step)(tf.constant(1.0))))
