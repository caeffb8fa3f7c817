"""The models and data that the cases' real workloads share. Every weight and input is seeded."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

RANKER_WIDTHS = (1024, 1024, 512)
ENCODER_WIDTH = 256
IMAGE = (28, 28, 1)


def long_tailed(count: int, median: int, spread: float, longest: int) -> list[int]:
    """Return log-normal lengths, like those of request batches and of texts."""
    lengths = np.random.default_rng(0).lognormal(np.log(median), spread, count)
    return np.clip(lengths.round(), 1, longest).astype(int).tolist()


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    """Return seeded float32 values from a standard normal distribution."""
    return np.random.default_rng(seed).standard_normal(shape, "float32")


def dense_net(inputs: int, widths: tuple[int, ...], outputs: int, activation: str = "relu") -> keras.Model:
    """Return a stack of Dense layers with the given hidden widths."""
    hidden = [keras.layers.Dense(width, activation=activation) for width in widths]
    return keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(outputs)])


def conv_net() -> keras.Model:
    """Return a regressor for small grey images."""
    return keras.Sequential(
        [
            keras.Input(IMAGE),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.AveragePooling2D(2),
            keras.layers.Conv2D(64, 3, activation="relu"),
            keras.layers.AveragePooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(64, activation="tanh"),
            keras.layers.Dense(1),
        ]
    )


class EncoderBlock(keras.layers.Layer):
    """A transformer block with four heads, for inputs of (sequences, words, ENCODER_WIDTH)."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = keras.layers.MultiHeadAttention(4, ENCODER_WIDTH // 4)
        self.attention_norm = keras.layers.LayerNormalization()
        self.feed_forward = keras.layers.Dense(4 * ENCODER_WIDTH, activation="relu")
        self.projection = keras.layers.Dense(ENCODER_WIDTH)
        self.output_norm = keras.layers.LayerNormalization()

    def call(self, words: tf.Tensor, visible: tf.Tensor | None = None) -> tf.Tensor:
        """Encode the words. `visible` says which words each word may attend to: by default, all."""
        words = self.attention_norm(words + self.attention(words, words, attention_mask=visible))
        return self.output_norm(words + self.projection(self.feed_forward(words)))


def encoder_block() -> EncoderBlock:
    """Return a transformer block that already has its weights."""
    block = EncoderBlock()
    block(tf.zeros([1, 2, ENCODER_WIDTH]))  # Makes its weights.
    return block


def texts(batches: int, sequences: int) -> list[np.ndarray]:
    """Return batches of embedded words. Each batch has its own length, of about 60 and up to 400."""
    lengths = long_tailed(batches, median=60, spread=0.8, longest=400)
    return [normal(sequences, length, ENCODER_WIDTH, seed=i) for i, length in enumerate(lengths)]
