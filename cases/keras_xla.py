"""Keras 3 turns XLA on for a GPU, so fit and predict compile for each new length, with no warning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload, keras_at_least
from tf_retracing.cases._models import ENCODER_WIDTH, encoder_block, long_tailed

VOCABULARY = 1000
BATCH = 8
SHORTEST = 3
RATE = 0.001


class Task(NamedTuple):
    """A model, and the texts to train it on."""

    model: keras.Model
    batches: tf.data.Dataset  # Of word ids and targets. Each batch is as long as its longest text.
    longest: int
    epochs: int


class TextModel(keras.Model):
    """Scores texts. Id 0 is padding, which it keeps out of attention and pooling."""

    def __init__(self, width: int, encode: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> None:
        super().__init__()
        self.embed, self.encode = keras.layers.Embedding(VOCABULARY, width), encode
        self.pool, self.head = keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)
        self(tf.ones([1, 2], tf.int32))  # Makes the weights.

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Return a score for each text."""
        is_word = ids > 0
        return self.head(self.pool(self.encode(self.embed(ids), is_word[:, None]), mask=is_word))


def with_texts(model: keras.Model, lengths: list[int], epochs: int) -> Task:
    """Return a task with one batch of texts for each length."""
    rows = np.repeat(lengths, BATCH)
    ids = np.random.default_rng(0).integers(1, VOCABULARY, rows.sum(), "int32")
    targets = np.sin(rows, dtype="float32")[:, None]
    texts = tf.data.Dataset.from_tensor_slices((tf.RaggedTensor.from_row_lengths(ids, rows), targets))
    return Task(model, texts.batch(BATCH).map(lambda x, y: (x.to_tensor(), y)), max(lengths), epochs)


def make_task(lengths: int) -> Task:
    """Return the small workload: a model with no encoder."""
    keras.utils.set_random_seed(0)
    model = TextModel(8, lambda words, visible: words)
    return with_texts(model, [SHORTEST + i for i in range(lengths)], epochs=1)


def make_real_task(batches: int) -> Task:
    """Return the real workload: a transformer block, with long-tailed lengths."""
    keras.utils.set_random_seed(0)
    lengths = long_tailed(batches, median=60, spread=0.8, longest=400)
    return with_texts(TextModel(ENCODER_WIDTH, encoder_block()), lengths, epochs=3)


def expected_predictions(task: Task) -> np.ndarray:
    """Compute the right predictions by eager gradient descent."""
    variables = task.model.trainable_variables
    for ids, targets in task.batches.repeat(task.epochs):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(task.model(ids, training=True) - targets))
        for variable, gradient in zip(variables, tape.gradient(loss, variables)):
            variable.assign_sub(RATE * tf.convert_to_tensor(gradient))
    return np.concatenate([task.model(ids) for ids, _ in task.batches])


case = Case(
    unit="distinct lengths",
    sizes=(2, 3, 8, 20),
    default_size=3,
    demo_size=6,
    max_size=200,
    inputs=make_task,
    reference=expected_predictions,
    real=RealWorkload(
        summary="three epochs of a transformer block, with 8 texts a batch and long-tailed lengths",
        unit="batches",
        size=8,
        inputs=make_real_task,
        tolerance=0.001,
    ),
)


def model_traces(lengths: int, xla: bool) -> int:
    """Return the model's traces. Keras 3 traces for the first length, and once more for the rest."""
    if not keras_at_least("3"):
        return 4 if xla else 2
    shapes = min(lengths, 2)
    return (shapes if keras_at_least("3.16") else 2) + shapes * (2 if xla else 1)


def fit_and_predict(task: Task, batches: tf.data.Dataset, **settings: bool) -> Pass:
    """Compile the model with the given settings, and return a pass that fits and predicts."""
    optimizer = keras.optimizers.SGD(RATE)
    optimizer.jit_compile = False  # Keras 2's own XLA update, which a GPU would turn on.
    task.model.compile(optimizer, "mse", **settings)
    optimizer.build(task.model.trainable_variables)

    def run() -> np.ndarray:
        task.model.fit(batches, epochs=task.epochs, shuffle=False, verbose=0)
        return task.model.predict(batches, verbose=0)

    return run


@case.variant("bad", traces=lambda n: model_traces(n, xla=True), xla_compiles=lambda n: 2 * n)
def xla_each_length(task: Task) -> Pass:
    """jit_compile=True, which Keras 3's default of "auto" means on a GPU."""
    return fit_and_predict(task, task.batches, jit_compile=True)


@case.variant("fix", traces=lambda n: model_traces(n, xla=False), best=True)
def without_xla(task: Task) -> Pass:
    """Pass jit_compile=False to compile(). An ordinary graph runs on any length."""
    return fit_and_predict(task, task.batches, jit_compile=False)


def padded(batches: tf.data.Dataset, sizes: list[int]) -> tf.data.Dataset:
    """Pad each batch with zeros to the first of the sizes that it fits in."""

    def pad(ids: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        length = tf.shape(ids)[1]
        size = tf.gather(sizes, tf.searchsorted(sizes, [length])[0])
        return tf.pad(ids, [[0, 0], [0, size - length]]), targets

    return batches.map(pad)


BUCKETS = [16, 32, 64, 128, 256, 512]


def bucket_count(n: int) -> int:
    """Return how many buckets the small workload's `n` lengths fall into."""
    return len({np.searchsorted(BUCKETS, SHORTEST + i) for i in range(n)})


@case.variant(
    "fix",
    traces=lambda n: 1 + model_traces(bucket_count(n), xla=True),
    xla_compiles=lambda n: 2 * bucket_count(n),
)
def buckets(task: Task) -> Pass:
    """Keep XLA, and pad each batch to the next power of two."""
    return fit_and_predict(task, padded(task.batches, BUCKETS), jit_compile=True)


@case.variant("fix", traces=1 + model_traces(1, xla=True), xla_compiles=2)
def pad_to_longest(task: Task) -> Pass:
    """Keep XLA, and pad every batch to the longest text."""
    return fit_and_predict(task, padded(task.batches, [task.longest]), jit_compile=True)


@case.variant("baseline", traces=0)
def eager(task: Task) -> Pass:
    """run_eagerly=True."""
    return fit_and_predict(task, task.batches, run_eagerly=True, jit_compile=False)
