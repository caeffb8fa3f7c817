import sys
import tensorflow as tf


def evaluate(x):
    tf.summary.write("loss", x, step=0)
    return 2 * x


for fold in range(int(sys.argv[1])):
    with tf.summary.create_file_writer(f"logs/{fold}").as_default():
        print([float(tf.function(evaluate)(tf.ones([]))) for _ in range(8)])
