import sys
import tensorflow as tf


class Agent:
    def __init__(self):
        self.greed = 0.5

    def set_greed(self, greed):
        self.greed = greed

    @tf.function
    def value(self, x, bonus):
        return x * self.greed + tf.cast(bonus, tf.float32)


agent = Agent()
for episode in range(int(sys.argv[1])):
    agent.set_greed(0.5 if episode < 10 else 0.9)
    print(float(agent.value(tf.constant(1.0), episode)))
