import os
import sys
import tensorflow as tf


def step(x):
    return x * float(os.getenv("GAIN", "1"))


for epoch in range(int(sys.argv[1])):
    os.environ["GAIN"] = str(1 + epoch // 10)
    print(float(tf.function(step)(tf.constant(1.0))))
