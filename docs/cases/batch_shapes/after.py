import tensorflow as tf

weights = tf.constant([0.5, -1.0, 2.0])


@tf.function(input_signature=[tf.TensorSpec([None, 3])])
def score(batch):
    return tf.linalg.matvec(batch, weights)


total = 0.0
for rows in (3, 7, 5, 12, 6, 9, 20, 11):
    total += tf.reduce_sum(score(tf.ones([rows, 3])))
print(f"total score: {total:.1f}")
