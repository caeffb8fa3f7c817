"""A new tf.function is made for every call, so no trace is ever reused."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass

Samples = list[tuple[tf.Tensor, tf.Tensor]]


def make_samples(calls: int) -> Samples:
    rng = np.random.default_rng(0)
    xs = rng.normal(size=(calls, 200)).astype("float32")
    ys = 2 * xs + rng.normal(size=xs.shape).astype("float32")
    return [(tf.constant(x), tf.constant(y)) for x, y in zip(xs, ys)]


def expected_lines(samples: Samples) -> list[np.ndarray]:
    return [np.polyfit(x.numpy(), y.numpy(), deg=1) for x, y in samples]


case = Case(
    unit="calls",
    sizes=(3, 8, 50, 200),
    default_size=8,
    demo_size=8,
    max_size=5000,
    inputs=make_samples,
    reference=expected_lines,
)


def fit_line(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    centred = x - tf.reduce_mean(x)
    slope = tf.reduce_sum(centred * y) / tf.reduce_sum(centred * centred)
    return tf.stack([slope, tf.reduce_mean(y - slope * x)])


@case.variant("bad", traces=lambda n: n)
def nested_definition(samples: Samples) -> Pass:
    """Define the tf.function inside the function that uses it."""

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        @tf.function
        def line() -> tf.Tensor:
            return fit_line(x, y)

        return line().numpy()

    return lambda: [estimate(x, y) for x, y in samples]


@case.variant("bad", traces=lambda n: n)
def wrap_each_call(samples: Samples) -> Pass:
    """Write tf.function(f)(x) in the loop."""
    return lambda: [tf.function(fit_line)(x, y).numpy() for x, y in samples]


class Estimator:
    @tf.function
    def fit(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return fit_line(x, y)


@case.variant("bad", traces=lambda n: n)
def short_lived_instance(samples: Samples) -> Pass:
    """Call a decorated method on a new object. Each instance has its own traces."""
    return lambda: [Estimator().fit(x, y).numpy() for x, y in samples]


@case.variant("fix", traces=1, best=True)
def wrap_once(samples: Samples) -> Pass:
    """Make the tf.function once, outside the loop, and pass it the data."""
    line = tf.function(fit_line)
    return lambda: [line(x, y).numpy() for x, y in samples]


@case.variant("fix", traces=1)
def long_lived_instance(samples: Samples) -> Pass:
    """Keep one instance."""
    estimator = Estimator()
    return lambda: [estimator.fit(x, y).numpy() for x, y in samples]


@case.variant("myth", traces=lambda n: n)
def input_signature(samples: Samples) -> Pass:
    """Give each new function an input_signature and reduce_retracing=True."""
    signature = [tf.TensorSpec([None]), tf.TensorSpec([None])]

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        return tf.function(fit_line, input_signature=signature, reduce_retracing=True)(x, y).numpy()

    return lambda: [estimate(x, y) for x, y in samples]


@case.variant("trap", traces=1)
def cached_closure(samples: Samples) -> Pass:
    """Cache the nested function. It keeps the data that it first closed over."""
    cache: dict[str, Callable[[], Any]] = {}

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        @tf.function
        def line() -> tf.Tensor:
            return fit_line(x, y)

        return cache.setdefault("line", line)().numpy()

    return lambda: [estimate(x, y) for x, y in samples]


@case.variant("baseline", traces=0)
def eager(samples: Samples) -> Pass:
    """No tf.function."""
    return lambda: [fit_line(x, y).numpy() for x, y in samples]
