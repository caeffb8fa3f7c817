"""A MirroredStrategy training step gets batches of many lengths, and traces every replica for each."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import RANKER_WIDTHS, dense_net, long_tailed, normal

FEATURES = 24
REPLICAS = 2
RATE = 0.00002
ANY_ROWS = tf.TensorSpec([None, FEATURES])

# Two logical CPUs stand in for two GPUs. The CPU can be split only before TensorFlow's first operation.
with contextlib.suppress(RuntimeError):
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * REPLICAS
    )


def squared_error(model: keras.Model, x: tf.Tensor) -> tf.Tensor:
    """Return the model's loss on a batch."""
    return tf.reduce_sum(tf.square(model(x) - tf.sin(x[:, :1])))


@dataclass(eq=False)
class Job:
    """A model under a strategy, and the batches to train it on."""

    strategy: tf.distribute.Strategy
    model: keras.Model
    optimizer: keras.optimizers.Optimizer
    arrays: list[np.ndarray]
    batches: list[Any]  # The same, each split among the replicas.
    element_spec: Any

    def replica_step(self, x: tf.Tensor) -> tf.Tensor:
        """Train on one replica's share of a batch."""
        with tf.GradientTape() as tape:
            loss = squared_error(self.model, x)
        variables = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    def step(self, batch: Any) -> tf.Tensor:
        """Train on a distributed batch, and return the total loss."""
        return self.strategy.reduce("SUM", self.strategy.run(self.replica_step, (batch,)), axis=None)


def new_job(widths: tuple[int, ...], rows_a_replica: Iterable[int]) -> Job:
    """Return a job with one batch for each entry of `rows_a_replica`."""
    devices = tf.config.list_logical_devices("CPU")
    if len(devices) < REPLICAS:
        raise RuntimeError(
            "import this case before TensorFlow's first operation, so that it can split the CPU"
        )
    strategy = tf.distribute.MirroredStrategy(devices)
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model, optimizer = dense_net(FEATURES, widths, 1, "tanh"), keras.optimizers.SGD(RATE)
        optimizer.jit_compile = False  # Keras 2 would turn XLA on for a GPU.
        optimizer.build(model.trainable_variables)
    arrays = [normal(REPLICAS * rows, FEATURES, seed=i) for i, rows in enumerate(rows_a_replica)]
    dataset = tf.data.Dataset.from_generator(lambda: iter(arrays), output_signature=ANY_ROWS)
    batches = strategy.experimental_distribute_dataset(dataset)
    return Job(strategy, model, optimizer, arrays, list(batches), batches.element_spec)


def make_job(lengths: int) -> Job:
    """Return the small workload, in which no two batches have the same length."""
    return new_job((32,), np.random.default_rng(0).permutation(lengths) + 1)


def make_real_job(steps: int) -> Job:
    """Return the real workload: a ranker, with batches of long-tailed lengths."""
    return new_job(RANKER_WIDTHS, long_tailed(steps, median=20, spread=1, longest=256))


def expected_losses(job: Job) -> list[np.ndarray]:
    """Compute the right losses by plain gradient descent on one device."""
    model = keras.models.clone_model(job.model)
    model.set_weights(job.model.get_weights())
    losses = []
    for x in map(tf.constant, job.arrays):
        with tf.GradientTape() as tape:
            loss = squared_error(model, x)
        for variable, gradient in zip(
            model.trainable_variables, tape.gradient(loss, model.trainable_variables)
        ):
            variable.assign_sub(RATE * gradient)
        losses.append(loss.numpy())
    return losses


case = Case(
    unit="distinct batch lengths",
    sizes=(2, 4, 16, 40),
    default_size=4,
    demo_size=6,
    max_size=500,
    inputs=make_job,
    reference=expected_losses,
    real=RealWorkload(
        summary="training a ranker with 1.6 million weights on two logical CPUs, with long-tailed batches",
        unit="steps",
        size=50,
        inputs=make_real_job,
    ),
)


def train(job: Job, step: Callable[[Any], tf.Tensor]) -> Pass:
    """Return a pass that calls `step` on every batch."""
    return lambda: [step(batch).numpy() for batch in job.batches]


@case.variant("bad", traces=lambda n: n)
def bare(job: Job) -> Pass:
    """A plain tf.function around strategy.run: one trace, of every replica, for each batch length."""
    return train(job, tf.function(job.step))


@case.variant("fix", traces=1, best=True)
def element_spec(job: Job) -> Pass:
    """Use the distributed dataset's element_spec as the input_signature."""
    return train(job, tf.function(job.step, input_signature=[job.element_spec]))


@case.variant("fix", traces=lambda n: min(n, 2))
def reduce_retracing(job: Job) -> Pass:
    """Let TensorFlow relax the batch dimension once it has seen it change."""
    return train(job, tf.function(job.step, reduce_retracing=True))


def with_traced_loss(job: Job) -> Callable[[Any], tf.Tensor]:
    """Return a step whose loss is a tf.function too, with a signature of its own."""
    traced_loss = tf.function(lambda x: squared_error(job.model, x), input_signature=[ANY_ROWS])

    def replica_step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = traced_loss(x)
        variables = job.model.trainable_variables
        job.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    return lambda batch: job.strategy.reduce("SUM", job.strategy.run(replica_step, (batch,)), axis=None)


@case.variant("fix", traces=1 + REPLICAS)
def nested_function(job: Job) -> Pass:
    """Use the same signature, with a tf.function inside. That one harmlessly traces for each replica."""
    return train(job, tf.function(with_traced_loss(job), input_signature=[job.element_spec]))


@case.variant("myth", traces=lambda n: n + REPLICAS)
def inner_signature(job: Job) -> Pass:
    """Give a signature only to the function that the replicas call."""
    return train(job, tf.function(with_traced_loss(job)))


@case.variant("baseline", traces=0)
def eager(job: Job) -> Pass:
    """No tf.function."""
    return train(job, job.step)
