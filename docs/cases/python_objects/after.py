import dataclasses

import numpy as np
import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Option:
    strike: float


def price(paths, option):  # No @tf.function.
    return tf.reduce_mean(tf.nn.relu(paths - option.strike))


paths = np.linspace(0.5, 1.5, 101, dtype="float32")
for strike in (0.9, 1.1) * 4:
    quote = price(paths, Option(strike))
print(f"last quote: {quote:.4f}")
