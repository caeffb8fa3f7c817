import sys
import tensorflow as tf

decays = len(sys.argv) == 1


@tf.function
def step(x, rate):
    if decays:
        x = x * rate
    return x + 1


print([float(step(tf.constant(2.0), n / 8 if decays else None)) for n in range(8)])
