import tensorflow as tf

logits = tf.constant([2.0, 1.0, 0.5])


@tf.function
def sample(logits, temperature):
    return tf.nn.softmax(logits / temperature)


for step in range(8):
    temperature = 0.9**step
    chances = sample(logits, temperature)
print(f"likeliest word: {chances[0]:.3f}")
