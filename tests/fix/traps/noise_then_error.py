import tensorflow as tf

tf.function(lambda: tf.random.shuffle(tf.range(5)))()
gains = iter(range(1, 9))
rows = [tf.function(lambda x: x * next(gains))(tf.ones([])) for _ in range(8)]
print(float(sum(rows)))
