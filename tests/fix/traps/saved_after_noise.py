import tensorflow as tf


class Jitter(tf.Module):
    @tf.function
    def __call__(self, x):
        return x + tf.random.normal(tf.shape(x))


jitter = Jitter()
print([jitter(tf.ones(n)).shape[0] for n in range(2, 10)])
tf.saved_model.save(jitter, "exported")
print(tf.saved_model.load("exported")(tf.ones(3)).shape)
