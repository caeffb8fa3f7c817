import typing

import numpy as np
import tensorflow as tf


class Option(typing.NamedTuple):
    strike: np.float32


@tf.function
def price(paths, option):
    return tf.reduce_mean(tf.nn.relu(paths - option.strike))


paths = np.linspace(0.5, 1.5, 101, dtype="float32")
for strike in (0.9, 1.1) * 4:
    quote = price(paths, Option(np.float32(strike)))
print(f"last quote: {quote:.4f}")
