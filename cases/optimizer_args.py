"""A deep Q-network trains eagerly, and its gradient lists are wrongly blamed for warnings and leaks."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload, keras_at_least
from tf_retracing.cases._models import dense_net, normal

EPSILON = 1.5e-4  # As in Atari agents. With the default, Adam amplifies rounding until no two runs agree.


class Training(NamedTuple):
    """A Q-network, its learning rate, and the batches to train it on."""

    network: keras.Model
    rate: float
    replay: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # States, actions and target values.


def make_training(steps: int) -> Training:
    """Return the small workload: a network with six variables."""
    keras.utils.set_random_seed(0)
    return with_replay(dense_net(4, (32, 32), 2, "tanh"), steps, rate=0.01)


def make_atari_training(steps: int) -> Training:
    """Return the real workload: the Atari DQN."""
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [
            keras.Input((84, 84, 4)),
            keras.layers.Conv2D(32, 8, strides=4, activation="relu"),
            keras.layers.Conv2D(64, 4, strides=2, activation="relu"),
            keras.layers.Conv2D(64, 3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(512, activation="relu"),
            keras.layers.Dense(6),
        ]
    )
    return with_replay(network, steps, rate=0.0000625)


def with_replay(network: keras.Model, steps: int, rate: float) -> Training:
    """Return a training run with one random batch for each step."""
    states = normal(steps, 32, *network.input_shape[1:])
    actions = np.random.default_rng(0).integers(network.output_shape[-1], size=(steps, 32))
    targets = np.sin(states.reshape(steps, 32, -1)[..., 0])
    return Training(network, rate, list(zip(states, actions, targets)))


def action_values(training: Training) -> np.ndarray:
    """Return what the network has learnt: its values for the first batch."""
    return training.network(training.replay[0][0]).numpy()


def gradients(network: keras.Model, states: tf.Tensor, actions: Any, targets: tf.Tensor) -> list[tf.Tensor]:
    """Return the gradients of the Q-learning loss on one batch."""
    with tf.GradientTape() as tape:
        values = network(states)
        values = tf.reduce_sum(values * tf.one_hot(actions, values.shape[1]), axis=1)
        loss = tf.reduce_mean(tf.square(values - targets))
    return tape.gradient(loss, network.trainable_variables)


def expected_values(training: Training) -> np.ndarray:
    """Compute the right values with Adam written in NumPy."""
    weights = training.network.get_weights()
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    for step, batch in enumerate(training.replay, start=1):
        rate = training.rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for i, gradient in enumerate(map(np.asarray, gradients(training.network, *batch))):
            means[i] += 0.1 * (gradient - means[i])
            squares[i] += 0.001 * (gradient**2 - squares[i])
            weights[i] -= rate * means[i] / (np.sqrt(squares[i]) + EPSILON)
        training.network.set_weights(weights)
    return action_values(training)


case = Case(
    unit="steps",
    sizes=(2, 4, 12, 36),
    default_size=4,
    demo_size=6,
    max_size=500,
    inputs=make_training,
    reference=expected_values,
    real=RealWorkload(
        summary="the Atari DQN, with 84×84×4 frames and batches of 32",
        unit="steps",
        size=64,
        inputs=make_atari_training,
        tolerance=0.01,
    ),
)

# Keras 2 traces and compiles _update_step_xla once for each variable. Keras 3 has no such function.
PER_VARIABLE = 0 if keras_at_least("3") else 1
UPDATES = 6 * PER_VARIABLE  # The small network has six variables.


def adam(training: Training, variables: list[tf.Variable], xla_update: bool = True) -> keras.optimizers.Adam:
    """Return an Adam optimizer that is built for these variables."""
    optimizer = keras.optimizers.Adam(training.rate, epsilon=EPSILON)
    # Keras 2 turns its XLA update on wherever there is a GPU. Only the attribute turns it on for a CPU.
    optimizer.jit_compile = xla_update
    optimizer.build(variables)
    return optimizer


def train(training: Training, step: Callable[..., Any]) -> Pass:
    """Return a pass (one run of the job) that calls `step` on every batch."""

    def run() -> np.ndarray:
        for batch in training.replay:
            step(*batch)
        return action_values(training)

    return run


def dqn_step(training: Training, xla_update: bool = True) -> Callable[..., None]:
    """Return an eager training step, with a new optimizer of its own."""
    variables = training.network.trainable_variables
    optimizer = adam(training, variables, xla_update)

    def step(states: tf.Tensor, actions: tf.Tensor, targets: tf.Tensor) -> None:
        optimizer.apply_gradients(zip(gradients(training.network, states, actions, targets), variables))

    return step


@case.variant("bad", traces=UPDATES, xla_compiles=UPDATES)
def eager_apply(training: Training) -> Pass:
    """Call apply_gradients eagerly. Keras 2 warns about _update_step_xla, then never traces again."""
    return train(training, dqn_step(training))


@case.variant("bad", traces=lambda n: n)
def list_of_numbers(training: Training) -> Pass:
    """Pass the actions to a tf.function as a list of Python ints. Each new list traces."""
    step = tf.function(dqn_step(training, xla_update=False))
    return train(training, lambda states, actions, targets: step(states, actions.tolist(), targets))


@case.variant("bad", traces=lambda n: n)
def zip_argument(training: Training) -> Pass:
    """Pass zip(gradients, variables) to a tf.function. Each zip is a new object."""
    variables = training.network.trainable_variables
    optimizer = adam(training, variables, xla_update=False)

    @tf.function
    def update(pairs: Iterable[tuple[tf.Tensor, tf.Variable]]) -> None:
        optimizer.apply_gradients([(gradient, variable) for gradient, variable in pairs])

    return train(training, lambda *batch: update(zip(gradients(training.network, *batch), variables)))


@case.variant(
    "bad",
    traces=lambda n: UPDATES * n,
    xla_compiles=lambda n: UPDATES * n,
    correct=False,
)
def new_optimizer(training: Training) -> Pass:
    """Make a new optimizer on each step. That forgets Adam's moments, and can leak memory."""
    return train(training, lambda *batch: dqn_step(training)(*batch))


@case.variant("fix", traces=1 + UPDATES, xla_compiles=UPDATES, best=True)
def traced_step(training: Training) -> Pass:
    """Put the whole step in one tf.function."""
    return train(training, tf.function(dqn_step(training)))


def train_with_traced_update(training: Training, xla_update: bool) -> Pass:
    """Return a pass that finds the gradients eagerly and applies them in a tf.function."""
    variables = training.network.trainable_variables
    optimizer = adam(training, variables, xla_update)

    @tf.function
    def update(grads: list[tf.Tensor]) -> None:
        optimizer.apply_gradients(zip(grads, variables))

    return train(training, lambda *batch: update(gradients(training.network, *batch)))


@case.variant("fix", traces=1 + UPDATES, xla_compiles=UPDATES)
def traced_update(training: Training) -> Pass:
    """Trace only the update. A list of gradient tensors traces once."""
    return train_with_traced_update(training, xla_update=True)


def pack(tensors: list[tf.Tensor]) -> tf.Tensor:
    """Join tensors into one flat tensor."""
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def unpack(flat: tf.Tensor, like: list[tf.Variable]) -> list[tf.Tensor]:
    """Split a flat tensor into tensors with the shapes of `like`."""
    parts = tf.split(flat, [int(np.prod(variable.shape)) for variable in like])
    return [tf.reshape(part, variable.shape) for part, variable in zip(parts, like)]


@case.variant("fix", traces=PER_VARIABLE, xla_compiles=PER_VARIABLE)
def flat_variable(training: Training) -> Pass:
    """Stay eager, and give the optimizer one flat variable instead of many."""
    variables = training.network.trainable_variables
    flat = tf.Variable(pack(variables))
    optimizer = adam(training, [flat])

    def step(*batch: np.ndarray) -> None:
        optimizer.apply_gradients([(pack(gradients(training.network, *batch)), flat)])
        for variable, value in zip(variables, unpack(flat, like=variables)):
            variable.assign(value)

    return train(training, step)


@case.variant("fix", traces=1)
def list_as_tensor(training: Training) -> Pass:
    """To cure list_of_numbers, turn the list into one tensor before the call."""
    step = tf.function(dqn_step(training, xla_update=False))
    return train(
        training, lambda states, actions, targets: step(states, tf.constant(actions.tolist()), targets)
    )


@case.variant("fix", traces=1)
def zip_inside(training: Training) -> Pass:
    """To cure zip_argument, pass the gradients alone, and zip them inside the function."""
    return train_with_traced_update(training, xla_update=False)


@case.variant("fix", traces=UPDATES, xla_compiles=UPDATES)
def one_optimizer(training: Training) -> Pass:
    """To cure new_optimizer, keep one optimizer, and assign each step's learning rate to it."""
    variables = training.network.trainable_variables
    optimizer = adam(training, variables)

    def step(*batch: np.ndarray) -> None:
        optimizer.learning_rate.assign(training.rate)
        optimizer.apply_gradients(zip(gradients(training.network, *batch), variables))

    return train(training, step)


@case.variant("myth", traces=UPDATES, xla_compiles=UPDATES)
def packed_gradients(training: Training) -> Pass:
    """Pack the gradients into one tensor to avoid the list. The optimizer needs them apart again."""
    variables = training.network.trainable_variables
    optimizer = adam(training, variables)

    def update(packed: tf.Tensor) -> None:
        optimizer.apply_gradients(zip(unpack(packed, like=variables), variables))

    return train(training, lambda *batch: update(pack(gradients(training.network, *batch))))


@case.variant("baseline", traces=0)
def eager(training: Training) -> Pass:
    """Stay eager, with Keras 2's XLA update off. On Keras 3 this is the same as eager_apply."""
    return train(training, dqn_step(training, xla_update=False))
