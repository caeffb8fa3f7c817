import tensorflow as tf

left, right = tf.Variable(0.0), tf.Variable(0.0)
turns = iter([left, right] * 4)
for _ in range(8):
    tf.function(lambda: next(turns).assign(1.0) * 0)()
print(float(left + right))
