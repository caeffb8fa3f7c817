import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = [tf.keras.layers.Dense(8) for _ in range(6)]
model = tf.keras.Sequential(layers)
model.build((None, 8))
weights = model.trainable_weights
optimizer = tf.keras.optimizers.Adam()
optimizer.build(weights)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x) ** 2)
    gradients = tape.gradient(loss, weights)
    optimizer.apply_gradients(zip(gradients, weights))
    return loss


losses = [step(tf.ones([4, 8])) for _ in range(3)]
print(f"last loss: {losses[-1]:.3f}")
