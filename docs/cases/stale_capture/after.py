import tensorflow as tf

scores = tf.constant([0.15, 0.35, 0.55, 0.75, 0.95])


@tf.function
def flagged(scores, threshold):
    return tf.math.count_nonzero(scores > threshold)


for threshold in (0.2, 0.4, 0.6, 0.8):
    count = flagged(scores, tf.constant(threshold))
    print(f"above {threshold}: {count}")
