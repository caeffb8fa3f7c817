import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(0)
layers = [keras.layers.Dense(n, "tanh") for n in (8, 8, 1)]
network = keras.Sequential([keras.Input((4,)), *layers])
variables = network.trainable_variables
optimizer = keras.optimizers.Adam(0.01)
optimizer.jit_compile = True  # What Keras 2 does on a GPU.
optimizer.build(variables)


@tf.function
def train_step(states):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((network(states) - 1) ** 2)
    gradients = tape.gradient(loss, variables)
    optimizer.apply_gradients(zip(gradients, variables))
    return loss


for _ in range(6):
    loss = train_step(tf.eye(4))
print(f"loss: {loss:.3f}")
