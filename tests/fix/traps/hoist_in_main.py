import argparse
import tensorflow as tf


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("gain", type=float)
    options = parser.parse_args()
    options.gain *= 2
    tf.random.set_seed(0)

    def scale(x):
        return x * options.gain

    for n in range(8):
        print(float(tf.function(scale)(tf.constant(1.0 * n))))


main()
