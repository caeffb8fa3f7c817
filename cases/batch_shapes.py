"""A scoring function gets batches of many lengths, and traces for each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import RANKER_WIDTHS, dense_net, long_tailed

FEATURES = 24


class Job(NamedTuple):
    """A model, and the batches that it has to score."""

    model: keras.Model
    batches: list[np.ndarray]


def scoring_job(widths: tuple[int, ...], lengths: Iterable[int]) -> Job:
    """Return a job with one batch of each of the given lengths."""
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    batches = [rng.poisson(3, (rows, FEATURES)).astype("float32") for rows in lengths]
    return Job(dense_net(FEATURES, widths, 1), batches)


def make_job(lengths: int) -> Job:
    """Return the small workload, in which no two batches have the same length."""
    return scoring_job((64, 64, 64), np.random.default_rng(0).permutation(lengths) + 1)


def make_real_job(batches: int) -> Job:
    """Return the real workload: a ranker, with batches of long-tailed lengths."""
    return scoring_job(RANKER_WIDTHS, long_tailed(batches, median=20, spread=1, longest=512))


def expected_scores(job: Job) -> list[np.ndarray]:
    """Compute the right scores in NumPy."""
    *hidden, (last_kernel, last_bias) = (layer.get_weights() for layer in job.model.layers)
    scores = []
    for x in job.batches:
        for kernel, bias in hidden:
            x = np.maximum(x @ kernel + bias, 0)
        scores.append(x @ last_kernel + last_bias)
    return scores


case = Case(
    unit="distinct batch lengths",
    sizes=(4, 12, 50, 200),
    default_size=12,
    demo_size=8,
    max_size=1000,
    inputs=make_job,
    reference=expected_scores,
    real=RealWorkload(
        summary="a ranker with 1.6 million weights, and long-tailed batches of up to 512 rows",
        unit="batches",
        size=600,
        inputs=make_real_job,
    ),
)


def pad(batch: np.ndarray, rows: int) -> np.ndarray:
    """Add rows of zeros until the batch has `rows` rows."""
    padded = np.zeros((rows, *batch.shape[1:]), batch.dtype)
    padded[: len(batch)] = batch
    return padded


def bucket(rows: int) -> int:
    """Round a number of rows up to a power of two that is at least 32."""
    return max(32, 1 << (rows - 1).bit_length())


@case.variant("bad", traces=lambda n: n)
def bare(job: Job) -> Pass:
    """A plain tf.function: one trace for each batch length."""

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(batch).numpy() for batch in job.batches]


@case.variant("bad", traces=lambda n: min(n, 4))
def mixed_dtypes(job: Job) -> Pass:
    """Pad to one shape, but let each data source keep its own dtype. Each dtype traces."""
    rows = max(map(len, job.batches))
    dtypes = ["uint8", "int64", "float32", "float64"]
    batches = [batch.astype(dtypes[i % 4]) for i, batch in enumerate(job.batches)]

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(tf.cast(batch, tf.float32))  # Too late: cast before the call.

    return lambda: [score(pad(batch, rows)).numpy()[: len(batch)] for batch in batches]


@case.variant("fix", traces=1, best=True)
def input_signature(job: Job) -> Pass:
    """Declare the batch dimension as None."""

    @tf.function(input_signature=[tf.TensorSpec([None, FEATURES], tf.float32)])
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(batch).numpy() for batch in job.batches]


@case.variant("fix", traces=lambda n: min(n, 2))
def reduce_retracing(job: Job) -> Pass:
    """Let TensorFlow treat a dimension as None once that dimension has changed."""

    @tf.function(reduce_retracing=True)
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(batch).numpy() for batch in job.batches]


@case.variant("fix", traces=lambda n: len({bucket(rows + 1) for rows in range(n)}))
def buckets(job: Job) -> Pass:
    """Pad each batch to the next power of two."""

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(pad(batch, bucket(len(batch)))).numpy()[: len(batch)] for batch in job.batches]


@case.variant("fix", traces=1)
def pad_to_longest(job: Job) -> Pass:
    """Pad every batch to one length."""
    rows = max(map(len, job.batches))

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(pad(batch, rows)).numpy()[: len(batch)] for batch in job.batches]


@case.variant("fix", traces=1)
def padded_concrete(job: Job) -> Pass:
    """Pad to one length, and call that one graph directly to skip the cache lookup."""
    rows = max(map(len, job.batches))

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    graph = score.get_concrete_function(tf.TensorSpec([rows, FEATURES]))
    return lambda: [graph(tf.constant(pad(batch, rows))).numpy()[: len(batch)] for batch in job.batches]


@case.variant("myth", traces=lambda n: n)
def convert_to_tensor(job: Job) -> Pass:
    """Pass tensors instead of NumPy arrays."""

    @tf.function
    def score(batch: tf.Tensor) -> tf.Tensor:
        return job.model(batch)

    return lambda: [score(tf.convert_to_tensor(batch)).numpy() for batch in job.batches]


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """Call the model with no tf.function."""
    return lambda: [job.model(batch).numpy() for batch in job.batches]
