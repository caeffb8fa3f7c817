import tensorflow as tf

layers = tf.keras.layers
x = tf.reshape(tf.linspace(0.1, 1, 64), [1, 8, 8])


def results(draw, **options):
    traced = tf.function(lambda step: draw(), **options)
    return len({traced(step).numpy().tobytes() for step in range(3)})


def in_training(layer, inputs=x):
    layer(inputs)  # Makes its weights.
    return lambda: layer(inputs, training=True)


tf.keras.utils.set_random_seed(0)
sources = {
    "tf.random.normal": lambda: tf.random.normal([8]),
    "tf.random.shuffle": lambda: tf.random.shuffle(tf.range(64)),
    "tf.nn.dropout": lambda: tf.nn.dropout(x, 0.5),
    "tf.image.random_brightness": lambda: tf.image.random_brightness(x, 0.5),
    "Dropout": in_training(layers.Dropout(0.5)),
    "GaussianNoise": in_training(layers.GaussianNoise(0.5)),
    "LSTM with dropout": in_training(layers.LSTM(2, dropout=0.5)),
    "RandomRotation": in_training(layers.RandomRotation(0.5), x[..., None]),
}
for name, draw in sources.items():
    print(f"{name}: {results(draw)}")
print(f"Under jit_compile=True: {results(sources['tf.random.normal'], jit_compile=True)}")
