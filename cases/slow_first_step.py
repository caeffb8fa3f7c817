"""A deep model's first training step is slow, although nothing retraces: its graph is large."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload, keras_at_least
from tf_retracing.cases._models import normal

WIDTH = 16
CLASSES = 10


class Task(NamedTuple):
    """A model, its optimizer, and the batches to train it on."""

    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    batches: list[tuple[tf.Tensor, tf.Tensor]]


def block(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Apply one residual block."""
    mean, variance = tf.nn.moments(x, axes=[1], keepdims=True)
    return x + tf.nn.gelu((x - mean) * tf.math.rsqrt(variance + 1e-5) @ kernel, approximate=True)


class Tower(keras.Model):
    """A stack of residual blocks that differ only in their weights."""

    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.kernels = [self.add_weight(name=f"kernel_{i}", shape=(WIDTH, WIDTH)) for i in range(blocks)]
        self.block = block
        self(tf.zeros([1, WIDTH]))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return the logits of the classes."""
        for kernel in self.kernels:
            x = self.block(x, tf.convert_to_tensor(kernel))
        return x[:, :CLASSES]


def with_batches(model: keras.Model, rate: float, calls: int, shape: tuple[int, ...]) -> Task:
    """Return a task with one batch for each call."""
    labels = tf.range(shape[0]) % CLASSES
    batches = [(tf.constant(normal(*shape, seed=call)), labels) for call in range(calls)]
    return Task(model, keras.optimizers.Adam(rate), batches)


def make_task(blocks: int) -> Task:
    """Return the small workload: a tower of this many blocks."""
    keras.utils.set_random_seed(0)
    return with_batches(Tower(blocks), 1e-3, case.calls, (8, WIDTH))


def make_real_task(images: int) -> Task:
    """Return the real workload: MobileNetV2, with this many images in a batch."""
    assert case.real
    keras.utils.set_random_seed(0)
    shape = (32, 32, 3)
    model = keras.applications.MobileNetV2(shape, weights=None, classes=CLASSES, classifier_activation=None)
    # A usual rate costs as much, but amplifies rounding until no two variants' losses can be compared.
    return with_batches(model, 1e-6, case.real.calls, (images, *shape))


def train(task: Task, wrap: Callable) -> Pass:
    """Take a training step on each batch, and return the losses."""

    @wrap
    def step(x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = task.model(x, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = task.model.trainable_weights
        task.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    return lambda: [step(*batch).numpy() for batch in task.batches]


case = Case(
    unit="blocks",
    sizes=(2, 6, 24),
    default_size=6,
    demo_size=6,
    max_size=200,
    calls=5,
    inputs=make_task,
    reference=lambda task: train(task, lambda step: step)(),
    real=RealWorkload(
        summary="20 training steps of Keras's MobileNetV2 with Adam, on images of 32×32",
        unit="images a batch",
        size=8,
        calls=20,
        inputs=make_real_task,
        tolerance=0.002,
    ),
)


# The step is traced twice. With Keras 3.0 to 3.15, a third graph initializes the optimizer's variables.
TRACES = 3 if keras_at_least("3") and not keras_at_least("3.16") else 2


@case.variant("bad", traces=TRACES)
def plain_step(task: Task) -> Pass:
    """Put the step in a tf.function. The optimizer makes its variables there, so the step is traced twice."""
    return train(task, tf.function)


@case.variant("fix", traces=1, best=True)
def built_optimizer(task: Task) -> Pass:
    """Build the optimizer first, so that the step is traced once."""
    task.optimizer.build(task.model.trainable_weights)
    return train(task, tf.function)


@case.variant("fix", traces=TRACES)
def no_graph_optimization(task: Task) -> Pass:
    """Switch off Grappler, which optimizes a graph before its first run."""
    run = train(task, tf.function)

    def run_unoptimized() -> list:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        try:
            return run()
        finally:  # The setting holds for the whole process.
            tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})

    return run_unoptimized


@case.variant("fix", traces=TRACES + 1, skip_real="a stock application has no block function to wrap")
def nested_function(task: Task) -> Pass:
    """Make the repeated block a tf.function that takes its weights as arguments."""
    task.model.block = tf.function(block)
    return train(task, tf.function)


@case.variant("myth", traces=TRACES)
def no_autograph(task: Task) -> Pass:
    """Pass autograph=False. AutoGraph leaves Keras's own code alone, so a stock model has little to gain."""
    return train(task, tf.function(autograph=False))


@case.variant("baseline", traces=0)
def eager(task: Task) -> Pass:
    """No tf.function."""
    return train(task, lambda step: step)
