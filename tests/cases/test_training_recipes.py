"""The pages' training recipes, beside callbacks, schedules, BatchNormalization and dropout."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tensorflow import keras

from tf_retracing.cases import optimizer_args, rebuilt_model

pytestmark = pytest.mark.slow
SCRIPT = Path(__file__).parents[2] / "docs/cases/rebuilt_model/after.py"
X = np.random.default_rng(0).normal(size=(16, 4)).astype("float32")
Y = X[:, :1] ** 2
SCHEDULE = partial(keras.optimizers.schedules.ExponentialDecay, 0.05, 1, 0.7)
CALLBACKS = {
    "plateau": lambda: [keras.callbacks.ReduceLROnPlateau("loss", 0.5, patience=1, min_delta=1e9)],
    "scheduler": lambda: [keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.5 * float(rate))],
    "early stopping": lambda: [keras.callbacks.EarlyStopping("loss", 1e9, restore_best_weights=True)],
    "schedule": list,
}


def network(outputs=1):
    """Its dropout has a state to carry, and drops too little to change a result."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.BatchNormalization(), keras.layers.Dropout(1e-9), keras.layers.Dense(outputs)]
    return keras.Sequential([keras.Input((4,)), *layers])


def compiled(kind):
    model = network()
    model.compile(keras.optimizers.Adam(SCHEDULE() if kind == "schedule" else 0.05), "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def fitted(model, kind):
    model.fit(X, Y, batch_size=8, epochs=3, shuffle=False, verbose=0, callbacks=CALLBACKS[kind]())
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def scripts_restarter(model):
    """The lines of after.py, as a reader would copy them."""
    lines = SCRIPT.read_text().partition("model = build()\n")[2].partition("    model.set_weights")[0]
    remember, _, restore = lines.partition("for run in range(6):\n")
    names = {"model": model}
    exec(remember, names)

    def restart(start):
        exec(f"if True:\n{restore}", names)
        model.set_weights(start)
        return model

    return restart


@pytest.mark.parametrize("kind", CALLBACKS)
@pytest.mark.parametrize("restarter", [scripts_restarter, rebuilt_model.restarter])
def test_a_restarted_model_trains_like_a_new_one(restarter, kind):
    model = compiled(kind)
    start, restart = model.get_weights(), restarter(model)
    new, restarted = (fitted(restart(start), kind) for _ in range(2))
    np.testing.assert_allclose(restarted, new, rtol=1e-5)
    model.set_weights(start)
    assert not np.allclose(fitted(model, kind), new, rtol=1e-2), "The weights alone should not do."


def test_a_restarted_model_s_dropout_goes_on_with_new_masks():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.5), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(), "mse")
    model.optimizer.build(model.trainable_variables)
    start, restart = model.get_weights(), rebuilt_model.restarter(model)
    assert len({restart(start).fit(X, Y, shuffle=False, verbose=0).history["loss"][0] for _ in range(3)}) == 3


class InTraining(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = network(outputs=2)
        self(X)

    def call(self, x):
        return self.inner(x, training=True)


@pytest.mark.parametrize("has_schedule", [False, True])
@pytest.mark.parametrize("fix", ["traced_step", "traced_update", "flat_variable", "zip_inside"])
def test_a_traced_update_keeps_moving_statistics_and_follows_a_schedule(fix, has_schedule):
    def weights(variant):
        replay = [(X * step, np.arange(16) % 2, Y[:, 0]) for step in (1, 2, 3)]
        training = optimizer_args.Training(InTraining(), SCHEDULE() if has_schedule else 0.05, replay)
        getattr(optimizer_args, variant)(training)()
        return np.concatenate([weight.ravel() for weight in training.network.get_weights()])

    np.testing.assert_allclose(weights(fix), weights("eager"), rtol=1e-3, atol=1e-5)
