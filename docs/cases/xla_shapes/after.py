import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([None, 16])])
def pool(words):
    scores = tf.matmul(words, words, transpose_b=True)
    return tf.reduce_mean(tf.nn.softmax(scores) @ words)


total = 0.0
for length in (5, 9, 3, 12, 7, 10):
    total += pool(tf.eye(length, 16))
print(f"total: {total:.3f}")
