"""A Python loop puts a copy of its body in the graph for every time step, so the first call is slow."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import normal

RATE = 0.05


class Task(NamedTuple):
    """A recurrent cell, and the batches to train it on."""

    cell: keras.layers.Layer
    start: list[tf.Tensor]  # The cell's state before the first time step.
    batches: list[tf.Tensor]  # Each has the shape (sequences, time steps, features).


def with_batches(cell: keras.layers.Layer, states: int, calls: int, shape: tuple[int, int, int]) -> Task:
    """Return a task with one batch for each call."""
    sequences, _, features = shape
    start = [tf.zeros([sequences, cell.units])] * states
    cell(tf.zeros([sequences, features]), start)  # Makes the weights.
    return Task(cell, start, [tf.constant(normal(*shape, seed=call)) for call in range(calls)])


def make_task(time_steps: int) -> Task:
    """Return the small workload: a tiny SimpleRNN cell."""
    keras.utils.set_random_seed(0)
    return with_batches(keras.layers.SimpleRNNCell(8), 1, case.calls, (4, time_steps, 4))


def make_real_task(time_steps: int) -> Task:
    """Return the real workload: an LSTM cell."""
    assert case.real
    keras.utils.set_random_seed(0)
    return with_batches(keras.layers.LSTMCell(128), 2, case.real.calls, (32, time_steps, 32))


def train(task: Task, last_output: Callable[[tf.Tensor], tf.Tensor], wrap: Callable = tf.function) -> Pass:
    """Take a step of gradient descent on each batch, and return the losses."""

    @wrap
    def step(batch: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(last_output(batch) - 0.5))
        weights = task.cell.trainable_weights
        for weight, gradient in zip(weights, tape.gradient(loss, weights)):
            weight.assign_sub(RATE * gradient)
        return loss

    return lambda: [step(batch).numpy() for batch in task.batches]


def over_range(task: Task, batch: tf.Tensor) -> tf.Tensor:
    """Return the cell's last output, from a Python loop."""
    state = task.start
    for time in range(batch.shape[1]):
        _, state = task.cell(batch[:, time], state)
    return state[0]


def train_eagerly(task: Task) -> Pass:
    """Return a pass that trains with no tf.function."""
    return train(task, lambda batch: over_range(task, batch), wrap=lambda step: step)


case = Case(
    unit="time steps",
    sizes=(5, 50, 200),
    default_size=50,
    demo_size=100,
    max_size=2000,
    calls=5,
    inputs=make_task,
    reference=lambda task: train_eagerly(task)(),
    real=RealWorkload(
        summary="20 training steps of an LSTM with 128 units, on batches of 32 sequences",
        unit="time steps",
        size=200,
        calls=20,
        inputs=make_real_task,
    ),
)


@case.variant("bad", traces=1)
def python_range(task: Task) -> Pass:
    """Loop over range(), which runs while the function is traced."""
    return train(task, lambda batch: over_range(task, batch))


@case.variant("bad", traces=1)
def keras_unroll(task: Task) -> Pass:
    """Give a recurrent layer unroll=True."""
    return train(task, keras.layers.RNN(task.cell, unroll=True))


def over_tf_range(task: Task, batch: tf.Tensor) -> tf.Tensor:
    """Return the cell's last output, from a loop that AutoGraph puts in the graph."""
    state = task.start
    for time in tf.range(batch.shape[1]):
        _, state = task.cell(batch[:, time], state)
    return state[0]


@case.variant("fix", traces=1, best=True)
def tf_range(task: Task) -> Pass:
    """Loop over tf.range(), which becomes one loop in the graph."""
    return train(task, lambda batch: over_tf_range(task, batch))


@case.variant("fix", traces=1)
def keras_rnn(task: Task) -> Pass:
    """Leave the loop to a recurrent layer, without unroll=True."""
    return train(task, keras.layers.RNN(task.cell))


@case.variant("myth", traces=1)
def reduce_retracing(task: Task) -> Pass:
    """Pass reduce_retracing=True. There is only one trace, and this doesn't shorten it."""
    return train(task, lambda batch: over_range(task, batch), wrap=tf.function(reduce_retracing=True))


@case.variant("baseline", traces=0)
def eager(task: Task) -> Pass:
    """No tf.function."""
    return train_eagerly(task)
