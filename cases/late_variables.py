"""A traced training step raises when a second model or optimizer makes its variables inside it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, keras_at_least
from tf_retracing.cases._models import normal

STEPS = 5


class Ensemble(NamedTuple):
    """Several models with their optimizers, and the data to train them on."""

    members: list[tuple[keras.Model, keras.optimizers.Optimizer]]  # None of them has its variables yet.
    x: tf.Tensor
    y: tf.Tensor


def make_ensemble(models: int) -> Ensemble:
    """Return models and optimizers that haven't made their variables yet."""
    members = []
    for seed in range(models):
        start = keras.initializers.Constant(0.1 * (1 + seed))
        optimizer = keras.optimizers.Adam(0.01)
        optimizer.jit_compile = False  # Keras 2 would turn XLA on for a GPU.
        members.append((keras.Sequential([keras.layers.Dense(1, kernel_initializer=start)]), optimizer))
    x = normal(32, 8)
    return Ensemble(members, tf.constant(x), tf.constant(np.sin(x[:, :1])))


def train_step(model: keras.Model, optimizer: keras.optimizers.Optimizer, x: tf.Tensor, y: tf.Tensor) -> None:
    """Take one training step."""
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    variables = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


def train(ensemble: Ensemble, steps: list[Callable[..., Any]]) -> Pass:
    """Train each member with its step."""

    def run() -> list[list[np.ndarray]]:
        for (model, optimizer), step in zip(ensemble.members, steps):
            for _ in range(STEPS):
                step(model, optimizer, ensemble.x, ensemble.y)
        return [model.get_weights() for model, _ in ensemble.members]

    return run


def expected_weights(ensemble: Ensemble) -> list[list[np.ndarray]]:
    """Compute the right weights eagerly."""
    return train(ensemble, [train_step] * len(ensemble.members))()


case = Case(
    unit="models",
    sizes=(2, 3),
    default_size=3,
    demo_size=2,
    max_size=100,
    inputs=make_ensemble,
    reference=expected_weights,
)

FIRST_CALL = 2  # A first call that makes variables is traced twice.
UNBUILT_FIRST_CALL = 3 if keras_at_least("3") else 2  # Keras 3 initialises a layer's weights in a third.


@case.variant("bad", traces=FIRST_CALL, raises="singleton tf.Variables")
def second_optimizer(ensemble: Ensemble) -> Pass:
    """Share one step. The models are built, but the second optimizer makes its moments inside it."""
    for model, _ in ensemble.members:
        model(ensemble.x)
    return train(ensemble, [tf.function(train_step)] * len(ensemble.members))


@case.variant("bad", traces=UNBUILT_FIRST_CALL, raises="singleton tf.Variables")
def second_model(ensemble: Ensemble) -> Pass:
    """Share one step among models that have never been called."""
    return train(ensemble, [tf.function(train_step)] * len(ensemble.members))


@case.variant("fix", traces=lambda n: n, best=True)
def build_first(ensemble: Ensemble) -> Pass:
    """Build each model and its optimizer before the step sees them."""
    for model, optimizer in ensemble.members:
        model(ensemble.x)
        optimizer.build(model.trainable_variables)
    return train(ensemble, [tf.function(train_step)] * len(ensemble.members))


@case.variant("fix", traces=lambda n: UNBUILT_FIRST_CALL * n)
def function_per_model(ensemble: Ensemble) -> Pass:
    """Give each model its own tf.function, whose first call may make variables."""
    return train(ensemble, [tf.function(train_step) for _ in ensemble.members])


@case.variant("baseline", traces=0)
def eager(ensemble: Ensemble) -> Pass:
    """No tf.function."""
    return train(ensemble, [train_step] * len(ensemble.members))
