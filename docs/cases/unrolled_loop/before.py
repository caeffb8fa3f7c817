import tensorflow as tf

tf.keras.utils.set_random_seed(0)
cell = tf.keras.layers.LSTMCell(8)
cell.build((4, 3))


@tf.function
def encode(batch):
    state = [tf.zeros([4, 8])] * 2
    for time in range(batch.shape[1]):
        _, state = cell(batch[:, time], state)
    return state[0]


codes = encode(tf.ones([4, 100, 3]))
print(f"sum of codes: {tf.reduce_sum(codes):.3f}")
