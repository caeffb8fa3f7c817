"""A DQN applies its gradients eagerly, and the lists get the blame for warnings and growing memory."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, keras_at_least

RATE = 0.01


class Training(NamedTuple):
    network: keras.Model
    replay: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # States, actions and target values.


def make_training(steps: int) -> Training:
    keras.utils.set_random_seed(0)
    hidden = [keras.layers.Dense(32, activation="tanh") for _ in range(2)]
    network = keras.Sequential([keras.Input((4,)), *hidden, keras.layers.Dense(2)])
    rng = np.random.default_rng(0)
    states = rng.normal(size=(steps, 32, 4)).astype("float32")
    actions = rng.integers(2, size=(steps, 32))
    return Training(network, list(zip(states, actions, np.sin(states[..., 0]))))


def gradients(network: keras.Model, states: tf.Tensor, actions: Any, targets: tf.Tensor) -> list[tf.Tensor]:
    with tf.GradientTape() as tape:
        values = tf.reduce_sum(network(states) * tf.one_hot(actions, 2), axis=1)
        loss = tf.reduce_mean(tf.square(values - targets))
    return tape.gradient(loss, network.trainable_variables)


def expected_weights(training: Training) -> list[np.ndarray]:
    """Adam in NumPy."""
    weights = training.network.get_weights()
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    for step, batch in enumerate(training.replay, start=1):
        rate = RATE * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for i, gradient in enumerate(map(np.asarray, gradients(training.network, *batch))):
            means[i] += 0.1 * (gradient - means[i])
            squares[i] += 0.001 * (gradient**2 - squares[i])
            weights[i] -= rate * means[i] / (np.sqrt(squares[i]) + 1e-7)
        training.network.set_weights(weights)
    return weights


case = Case(
    unit="steps",
    sizes=(2, 4, 10, 20),
    default_size=4,
    demo_size=6,
    max_size=500,
    inputs=make_training,
    reference=expected_weights,
    headline="steady",
)

# Keras 2 traces and compiles _update_step_xla once for each variable. Keras 3 has no such function.
PER_VARIABLE = 0 if keras_at_least("3") else 1
VARIABLES = 6


def adam(variables: list[tf.Variable], xla_update: bool = False) -> keras.optimizers.Adam:
    optimizer = keras.optimizers.Adam(RATE)
    # Keras 2 turns its XLA update on wherever there is a GPU. Only the attribute turns it on for a CPU.
    optimizer.jit_compile = xla_update
    optimizer.build(variables)
    return optimizer


def train(training: Training, step: Callable[..., Any]) -> Pass:
    def run() -> list[np.ndarray]:
        for batch in training.replay:
            step(*batch)
        return training.network.get_weights()

    return run


def dqn_step(network: keras.Model, xla_update: bool = False) -> Callable[..., None]:
    variables = network.trainable_variables
    optimizer = adam(variables, xla_update)

    def step(states: tf.Tensor, actions: tf.Tensor, targets: tf.Tensor) -> None:
        optimizer.apply_gradients(zip(gradients(network, states, actions, targets), variables))

    return step


@case.variant("bad", traces=PER_VARIABLE * VARIABLES, xla_compiles=PER_VARIABLE * VARIABLES)
def eager_apply(training: Training) -> Pass:
    """Call apply_gradients eagerly. Keras 2 warns about _update_step_xla, then never traces again."""
    return train(training, dqn_step(training.network, xla_update=True))


@case.variant("bad", traces=lambda n: n)
def list_of_numbers(training: Training) -> Pass:
    """A list that does retrace: the actions, as Python ints."""
    step = tf.function(dqn_step(training.network))
    return train(training, lambda states, actions, targets: step(states, actions.tolist(), targets))


@case.variant("bad", traces=lambda n: n)
def zip_argument(training: Training) -> Pass:
    """Pass zip(gradients, variables) to a tf.function. Each zip is a new object."""
    variables = training.network.trainable_variables
    optimizer = adam(variables)

    @tf.function
    def update(pairs: Iterable[tuple[tf.Tensor, tf.Variable]]) -> None:
        optimizer.apply_gradients([(gradient, variable) for gradient, variable in pairs])

    def step(*batch: np.ndarray) -> None:
        update(zip(gradients(training.network, *batch), variables))

    return train(training, step)


@case.variant(
    "bad",
    traces=lambda n: PER_VARIABLE * VARIABLES * n,
    xla_compiles=lambda n: PER_VARIABLE * VARIABLES * n,
    correct=False,
)
def new_optimizer(training: Training) -> Pass:
    """What does leak: a new optimizer on each step, which also forgets Adam's moments."""
    return train(training, lambda *batch: dqn_step(training.network, xla_update=True)(*batch))


@case.variant("fix", traces=1, best=True)
def traced_step(training: Training) -> Pass:
    """Put the whole step in one tf.function."""
    return train(training, tf.function(dqn_step(training.network)))


@case.variant("fix", traces=1)
def traced_update(training: Training) -> Pass:
    """Trace only the update. A list of gradient tensors traces once."""
    variables = training.network.trainable_variables
    optimizer = adam(variables)

    @tf.function
    def update(grads: list[tf.Tensor]) -> None:
        optimizer.apply_gradients(zip(grads, variables))

    return train(training, lambda *batch: update(gradients(training.network, *batch)))


def pack(tensors: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def unpack(flat: tf.Tensor, like: list[tf.Variable]) -> list[tf.Tensor]:
    parts = tf.split(flat, [int(np.prod(variable.shape)) for variable in like])
    return [tf.reshape(part, variable.shape) for part, variable in zip(parts, like)]


@case.variant("fix", traces=PER_VARIABLE, xla_compiles=PER_VARIABLE)
def flat_variable(training: Training) -> Pass:
    """Stay eager, and give the optimizer one flat variable instead of many."""
    variables = training.network.trainable_variables
    flat = tf.Variable(pack(variables))
    optimizer = adam([flat], xla_update=True)

    def step(*batch: np.ndarray) -> None:
        optimizer.apply_gradients([(pack(gradients(training.network, *batch)), flat)])
        for variable, value in zip(variables, unpack(flat, like=variables)):
            variable.assign(value)

    return train(training, step)


@case.variant("myth", traces=PER_VARIABLE * VARIABLES, xla_compiles=PER_VARIABLE * VARIABLES)
def packed_gradients(training: Training) -> Pass:
    """Pack the gradients into one tensor to avoid the list. The optimizer needs them apart again."""
    variables = training.network.trainable_variables
    optimizer = adam(variables, xla_update=True)

    def update(packed: tf.Tensor) -> None:
        optimizer.apply_gradients(zip(unpack(packed, like=variables), variables))

    return train(training, lambda *batch: update(pack(gradients(training.network, *batch))))


@case.variant("baseline", traces=0)
def eager(training: Training) -> Pass:
    """Eager with Keras 2's XLA update off. On Keras 3 this is the same as eager_apply."""
    return train(training, dqn_step(training.network))
