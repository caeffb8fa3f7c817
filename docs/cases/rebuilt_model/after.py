import numpy as np
import tensorflow as tf

keras = tf.keras
x = np.linspace(-1, 1, 32, dtype="float32").reshape(-1, 1)
y = 3 * x


def build():
    head = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((1,)), head])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    model.optimizer.build(model.trainable_variables)
    return model


model = build()
state = model.optimizer.variables
if callable(state):  # Keras 2, which leaves the rate out.
    state = [*state(), model.optimizer.learning_rate]
untrained = [variable.numpy() for variable in state]
for run in range(6):
    for variable, value in zip(state, untrained):
        variable.assign(value)
    model.set_weights([np.full((1, 1), run), np.zeros(1)])
    model.fit(x, y, epochs=2, shuffle=False, verbose=0)
    if run < 2:  # A second look at the first runs.
        model.predict(x, verbose=0)
    print(f"{model.predict(x, verbose=0)[-1, 0]:.2f}", end=" ")
