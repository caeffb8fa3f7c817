"""A function reads a large NumPy array, so the array is copied into its graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import ENCODER_WIDTH, encoder_block, normal

WORDS = 32


class Job(NamedTuple):
    table: np.ndarray  # A pretrained embedding for each word.
    model: Callable[[tf.Tensor], tf.Tensor]
    texts: list[tf.Tensor]


def with_table(megabytes: int, model: Callable[[tf.Tensor], tf.Tensor], calls: int) -> Job:
    rows = megabytes * 10**6 // (4 * ENCODER_WIDTH)
    texts = np.random.default_rng(0).integers(rows, size=(calls, 1, WORDS))
    return Job(normal(rows, ENCODER_WIDTH), model, [tf.constant(text) for text in texts])


def make_job(megabytes: int) -> Job:
    return with_table(megabytes, tf.tanh, case.calls)


def make_real_job(megabytes: int) -> Job:
    assert case.real
    keras.utils.set_random_seed(0)
    return with_table(megabytes, encoder_block(), case.real.calls)


def expected_codes(job: Job) -> list[np.ndarray]:
    return [job.model(tf.constant(job.table[text.numpy()])).numpy().mean(axis=1) for text in job.texts]


case = Case(
    unit="megabytes",
    sizes=(2, 16, 64),
    default_size=16,
    demo_size=20,
    max_size=1000,
    calls=5,
    inputs=make_job,
    reference=expected_codes,
    real=RealWorkload(
        summary="50 requests to a transformer block, over a table of pretrained word embeddings",
        unit="megabytes",
        size=100,
        calls=50,
        inputs=make_real_job,
    ),
)


def encode(job: Job, text: tf.Tensor, table: np.ndarray | tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(job.model(tf.gather(table, text)), axis=1)


def serve(job: Job, answer: Callable[[tf.Tensor], tf.Tensor]) -> Pass:
    return lambda: [answer(text).numpy() for text in job.texts]


@case.variant("bad", traces=1)
def numpy_array(job: Job) -> Pass:
    """Read the NumPy array inside the function."""
    return serve(job, tf.function(lambda text: encode(job, text, job.table)))


@case.variant("fix", traces=1, best=True)
def tensor_outside(job: Job) -> Pass:
    """Make the array a tensor once, outside the function."""
    table = tf.constant(job.table)
    return serve(job, tf.function(lambda text: encode(job, text, table)))


@case.variant("fix", traces=1)
def variable(job: Job) -> Pass:
    """Keep the array in a tf.Variable."""
    table = tf.Variable(job.table, trainable=False)
    return serve(job, tf.function(lambda text: encode(job, text, table)))


@case.variant("fix", traces=1)
def numpy_argument(job: Job) -> Pass:
    """Pass the NumPy array as an argument, which converts it on every call."""
    traced = tf.function(lambda text, table: encode(job, text, table))
    return serve(job, lambda text: traced(text, job.table))


@case.variant("myth", traces=1)
def constant_inside(job: Job) -> Pass:
    """Call tf.constant on the array inside the function. That is what TensorFlow did already."""
    return serve(job, tf.function(lambda text: encode(job, text, tf.constant(job.table))))


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """No tf.function, with the array made a tensor once."""
    table = tf.constant(job.table)
    return serve(job, lambda text: encode(job, text, table))
