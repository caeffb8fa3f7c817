import numpy as np
import tensorflow as tf

keras = tf.keras
rng = np.random.default_rng(0)
x = rng.normal(size=(16, 4)).astype("float32")


def build(weights=None):
    head = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((4,)), head])
    if weights is not None:
        model.set_weights(weights)
    return model


def random_weights():
    return [rng.normal(size=(4, 1)), np.zeros(1)]


def error(model):
    return np.abs(model.predict(x, verbose=0) - 1).mean()


members = [build(random_weights()) for _ in range(5)]
for _ in range(3):
    errors = [error(member) for member in members]
    members[np.argmax(errors)] = build(random_weights())
print(f"best error: {min(errors):.3f}")
