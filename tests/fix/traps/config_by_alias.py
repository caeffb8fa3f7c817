import sys
import tensorflow as tf

settings = {"gain": 2.0}


def anneal(options, key):
    options[key] /= 2


@tf.function
def apply(x, step):
    return x * settings["gain"] + tf.cast(step, tf.float32)


for step in range(int(sys.argv[1])):
    if step == 10:
        anneal(settings, "gain")
    print(float(apply(tf.constant(1.0), step)))
