import sys
import tensorflow as tf


class Meter:
    calls = 0

    def tick(self):
        self.calls += 1


meter = Meter()


def score(x):
    meter.tick()
    return tf.reduce_sum(x)


print([float(tf.function(score)(tf.ones(2))) for _ in range(8)])
if sys.argv[1:]:
    print(meter.calls)
