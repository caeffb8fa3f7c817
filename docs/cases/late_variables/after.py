import tensorflow as tf


@tf.function
def train_step(weight, optimizer):
    with tf.GradientTape() as tape:
        loss = tf.square(weight - 3.0)
    gradient = tape.gradient(loss, weight)
    optimizer.apply_gradients([(gradient, weight)])


for start in (0.0, 5.0):
    weight = tf.Variable(start)
    optimizer = tf.keras.optimizers.Adam(0.1)
    optimizer.build([weight])
    for _ in range(5):
        train_step(weight, optimizer)
    print(f"from {start} to {weight.numpy():.2f}")
