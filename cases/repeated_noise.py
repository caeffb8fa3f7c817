"""With a global seed, a function that retraces draws the same random numbers on every call."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, keras_at_least

SHAPE = (64,)


def make_scales(steps: int) -> list[float]:
    """Return a decaying scale for the noise, as in exploration and annealing."""
    keras.utils.set_random_seed(0)
    return np.linspace(1, 0.1, steps).tolist()


def distinct(draws: Iterable[tf.Tensor]) -> int:
    """Count the different draws. They are compared by their signs, which no scale changes."""
    return len({tuple(np.sign(draw)) for draw in draws})


case = Case(
    unit="steps",
    sizes=(2, 4, 20, 100),
    default_size=4,
    demo_size=4,
    max_size=2000,
    inputs=make_scales,
    reference=len,  # Every step's draw is new.
)


def noise(scale: tf.Tensor | float) -> tf.Tensor:
    """Draw normal noise from the global stream of random numbers."""
    return scale * tf.random.normal(SHAPE)


@case.variant("bad", traces=lambda n: n, correct=False)
def python_float(scales: list[float]) -> Pass:
    """Pass the scale as a Python float. Each new graph starts the same stream of numbers over."""
    traced = tf.function(noise)
    return lambda: distinct(traced(scale) for scale in scales)


@case.variant("bad", traces=lambda n: n, correct=False)
def wrap_each_call(scales: list[float]) -> Pass:
    """Pass a tensor, to a new tf.function each time."""
    return lambda: distinct(tf.function(noise)(tf.constant(scale)) for scale in scales)


@case.variant("bad", traces=lambda n: n, correct=keras_at_least("3"))
def dropout_layer(scales: list[float]) -> Pass:
    """Retrace around a Dropout layer. Keras 2 repeats its mask, and Keras 3 doesn't."""
    dropout = keras.layers.Dropout(0.5)
    traced = tf.function(lambda scale: dropout(tf.fill(SHAPE, scale), training=True))
    return lambda: distinct(traced(scale) for scale in scales)


@case.variant("fix", traces=1, best=True)
def tensor(scales: list[float]) -> Pass:
    """Stop the retracing. One graph goes on along its stream."""
    traced = tf.function(noise)
    return lambda: distinct(traced(tf.constant(scale)) for scale in scales)


@case.variant("fix", traces=lambda n: n)
def generator(scales: list[float]) -> Pass:
    """Draw from one tf.random.Generator. Its state is in a variable, which every graph shares."""
    random = tf.random.Generator.from_seed(0)
    traced = tf.function(lambda scale: scale * random.normal(SHAPE))
    return lambda: distinct(traced(scale) for scale in scales)


@case.variant("fix", traces=lambda n: n)
def stateless(scales: list[float]) -> Pass:
    """Use a stateless operation, with the step's number in its seed."""
    traced = tf.function(lambda scale, step: scale * tf.random.stateless_normal(SHAPE, seed=[0, step]))
    return lambda: distinct(traced(scale, tf.constant(step)) for step, scale in enumerate(scales))


@case.variant("trap", traces=lambda n: n)
def operation_seed(scales: list[float]) -> Pass:
    """Give the operation a seed of its own. Each graph starts that stream over too."""
    traced = tf.function(lambda scale: scale * tf.random.normal(SHAPE, seed=1))
    return lambda: distinct(traced(scale) for scale in scales)


@case.variant("trap", traces=1)
def numpy_noise(scales: list[float]) -> Pass:
    """Stop the retracing, and draw with NumPy. That runs once, while tracing, and becomes a constant."""
    traced = tf.function(lambda scale: scale * np.random.normal(size=SHAPE).astype("float32"))
    return lambda: distinct(traced(tf.constant(scale)) for scale in scales)


@case.variant("baseline", traces=0)
def eager(scales: list[float]) -> Pass:
    """No tf.function."""
    return lambda: distinct(noise(scale) for scale in scales)
