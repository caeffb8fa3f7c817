"""A new tf.function is made for every call, so no trace is ever reused."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import IMAGE, conv_net, normal

Statistic = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Job(NamedTuple):
    """A statistic, and the samples to compute it on."""

    statistic: Statistic
    samples: list[tuple[tf.Tensor, tf.Tensor]]


def fit_line(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Return the slope and the intercept of the least-squares line."""
    centred = x - tf.reduce_mean(x)
    slope = tf.reduce_sum(centred * y) / tf.reduce_sum(centred * centred)
    return tf.stack([slope, tf.reduce_mean(y - slope * x)])


def make_job(calls: int) -> Job:
    """Return the small workload: fitting a line to each sample."""
    xs = normal(calls, 200)
    ys = 2 * xs + normal(calls, 200, seed=1)
    return Job(fit_line, [(tf.constant(x), tf.constant(y)) for x, y in zip(xs, ys)])


def make_real_job(calls: int) -> Job:
    """Return the real workload: the validation loss of a convolutional net."""
    keras.utils.set_random_seed(0)
    model = conv_net()

    def validation_loss(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.square(model(x, training=False) - y))

    batches = zip(normal(calls, 32, *IMAGE), normal(calls, 32, 1, seed=1))
    return Job(validation_loss, [(tf.constant(x), tf.constant(y)) for x, y in batches])


def expected_statistics(job: Job) -> list[np.ndarray]:
    """Compute the right results eagerly."""
    return [job.statistic(x, y).numpy() for x, y in job.samples]


case = Case(
    unit="calls",
    sizes=(3, 8, 50, 200),
    default_size=8,
    demo_size=8,
    max_size=5000,
    inputs=make_job,
    reference=expected_statistics,
    real=RealWorkload(
        summary="the validation loss of a convolutional net, on batches of 32 images",
        unit="calls",
        size=140,
        inputs=make_real_job,
    ),
)


@case.variant("bad", traces=lambda n: n)
def nested_definition(job: Job) -> Pass:
    """Define the tf.function inside the function that uses it."""

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        @tf.function
        def traced() -> tf.Tensor:
            return job.statistic(x, y)

        return traced().numpy()

    return lambda: [estimate(x, y) for x, y in job.samples]


@case.variant("bad", traces=lambda n: n)
def wrap_each_call(job: Job) -> Pass:
    """Write tf.function(f)(x) in the loop."""
    return lambda: [tf.function(job.statistic)(x, y).numpy() for x, y in job.samples]


class Estimator:
    """An object with a decorated method."""

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic

    @tf.function
    def fit(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        """Return the statistic of one sample."""
        return self.statistic(x, y)


@case.variant("bad", traces=lambda n: n)
def short_lived_instance(job: Job) -> Pass:
    """Call a decorated method on a new object. Each instance has its own traces."""

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        estimator = Estimator(job.statistic)
        return estimator.fit(x, y).numpy()

    return lambda: [estimate(x, y) for x, y in job.samples]


@case.variant("fix", traces=1, best=True)
def wrap_once(job: Job) -> Pass:
    """Make the tf.function once, outside the loop, and pass it the data."""
    traced = tf.function(job.statistic)
    return lambda: [traced(x, y).numpy() for x, y in job.samples]


@case.variant("fix", traces=1)
def long_lived_instance(job: Job) -> Pass:
    """Keep one instance."""
    estimator = Estimator(job.statistic)
    return lambda: [estimator.fit(x, y).numpy() for x, y in job.samples]


@case.variant("fix", traces=1)
def bounded_cache(job: Job) -> Pass:
    """In a library that is handed a function on each call, keep the last few wrappers in a cache."""
    traced = lru_cache(maxsize=4)(tf.function)

    def estimate(statistic: Statistic, x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        return traced(statistic)(x, y).numpy()

    return lambda: [estimate(job.statistic, x, y) for x, y in job.samples]


@case.variant("myth", traces=lambda n: n)
def input_signature(job: Job) -> Pass:
    """Give each new function an input_signature and reduce_retracing=True."""
    signature = [tf.TensorSpec([None, *part.shape[1:]]) for part in job.samples[0]]

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        return tf.function(job.statistic, input_signature=signature, reduce_retracing=True)(x, y).numpy()

    return lambda: [estimate(x, y) for x, y in job.samples]


@case.variant("trap", traces=1)
def cached_closure(job: Job) -> Pass:
    """Cache the nested function. It keeps the data that it first closed over."""
    cache: dict[str, Callable[[], Any]] = {}

    def estimate(x: tf.Tensor, y: tf.Tensor) -> np.ndarray:
        @tf.function
        def traced() -> tf.Tensor:
            return job.statistic(x, y)

        return cache.setdefault("traced", traced)().numpy()

    return lambda: [estimate(x, y) for x, y in job.samples]


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """No tf.function."""
    return lambda: [job.statistic(x, y).numpy() for x, y in job.samples]
