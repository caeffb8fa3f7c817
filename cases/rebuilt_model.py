"""A Keras model is rebuilt for each training run, and warns about functions you never wrote."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, keras_at_least

EPOCHS = 2
BATCH = 32
Weights = list[np.ndarray]


class Study(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    held_out: np.ndarray
    starts: list[Weights]


class Regressor(keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(16, activation="tanh")
        self.head = keras.layers.Dense(1)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.head(self.hidden(x))


def new_model(start: Weights, run_eagerly: bool = False) -> keras.Model:
    model = Regressor()
    model(np.zeros((1, 8), "float32"))
    model.set_weights(start)
    compile_model(model, run_eagerly)
    return model


def compile_model(model: keras.Model, run_eagerly: bool = False) -> None:
    model.compile(keras.optimizers.Adam(0.01), "mse", run_eagerly=run_eagerly)
    model.optimizer.build(model.trainable_variables)  # Left to the first step, this costs a second trace.


def make_study(rebuilds: int) -> Study:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> np.ndarray:
        return rng.normal(0, 0.5, shape).astype("float32")

    x, held_out = normal(2 * BATCH, 8), normal(BATCH, 8)
    starts = [[normal(8, 16), normal(16), normal(16, 1), normal(1)] for _ in range(rebuilds)]
    return Study(x, np.sin(x[:, :1]), held_out, starts)


def batches(study: Study) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(study.x[i : i + BATCH], study.y[i : i + BATCH]) for i in range(0, len(study.x), BATCH)]


def predictions(run: int) -> int:
    """The first two runs are looked at twice, which is what makes it "6 out of the last 8"."""
    return 2 if run < 2 else 1


def train_step(model: keras.Model, x: tf.Tensor, y: tf.Tensor) -> None:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
    variables = model.trainable_variables
    model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


def expected_predictions(study: Study) -> list[list[np.ndarray]]:
    results = []
    for run, start in enumerate(study.starts):
        model = new_model(start)
        for x, y in batches(study) * EPOCHS:
            train_step(model, x, y)
        results.append([model(study.held_out).numpy()] * predictions(run))
    return results


case = Case(
    unit="rebuilds",
    sizes=(1, 2, 4, 8),
    default_size=2,
    demo_size=6,
    max_size=100,
    inputs=make_study,
    reference=expected_predictions,
)


# One each to train and to predict. Keras 3.0 to 3.15 traces its train function twice.
MODEL_TRACES = 3 if keras_at_least("3") and not keras_at_least("3.16") else 2


def on_batch_traces(n: int) -> int:
    """Before Keras 3.7, Keras 3's train_on_batch passed on a new generator, and retraced, on every call."""
    return 2 + 2 * EPOCHS * n if keras_at_least("3") and not keras_at_least("3.7") else 2


def dataset_traces(n: int) -> int:
    """fit and predict each build a tf.data pipeline on every call, and trace three functions for it."""
    return sum(3 + 3 * predictions(run) for run in range(n))


def fit_each(study: Study, model_for: Callable[[Weights], keras.Model]) -> Pass:
    """Train once from each set of starting weights, and predict the held-out rows."""

    def train(run: int, model: keras.Model) -> list[np.ndarray]:
        model.fit(study.x, study.y, batch_size=BATCH, epochs=EPOCHS, shuffle=False, verbose=0)
        return [model.predict(study.held_out, verbose=0) for _ in range(predictions(run))]

    return lambda: [train(run, model_for(start)) for run, start in enumerate(study.starts)]


@case.variant("bad", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def rebuild(study: Study) -> Pass:
    """Build and compile a new model for each run."""
    return fit_each(study, new_model)


def optimizer_variables(model: keras.Model) -> list[tf.Variable]:
    variables = model.optimizer.variables
    return variables() if callable(variables) else variables  # A method in Keras 2.


def restarter(model: keras.Model) -> Callable[[Weights], keras.Model]:
    """Remember the untrained optimizer, and return a function that starts the model over."""
    untrained = [(variable, variable.numpy()) for variable in optimizer_variables(model)]

    def restart(start: Weights) -> keras.Model:
        model.set_weights(start)
        for variable, value in untrained:
            variable.assign(value)
        return model

    return restart


@case.variant("fix", traces=lambda n: MODEL_TRACES + dataset_traces(n))
def reset(study: Study) -> Pass:
    """Keep one model, and reset its weights and its optimizer. tf.data still traces."""
    return fit_each(study, restarter(new_model(study.starts[0])))


@case.variant("fix", traces=on_batch_traces)
def reset_on_batch(study: Study) -> Pass:
    """Reset one model, and feed it batches yourself so that tf.data isn't involved."""
    restart = restarter(new_model(study.starts[0]))

    def train(run: int, model: keras.Model) -> list[np.ndarray]:
        for x, y in batches(study) * EPOCHS:
            model.train_on_batch(x, y)
        return [model.predict_on_batch(study.held_out) for _ in range(predictions(run))]

    return lambda: [train(run, restart(start)) for run, start in enumerate(study.starts)]


@case.variant("fix", traces=2, best=True)
def reset_own_step(study: Study) -> Pass:
    """Reset one model, and train it with a tf.function of your own, which traces once on every Keras."""
    model = new_model(study.starts[0])
    restart = restarter(model)
    step = tf.function(partial(train_step, model))
    predict = tf.function(model)

    def train(run: int, start: Weights) -> list[np.ndarray]:
        restart(start)
        for x, y in batches(study) * EPOCHS:
            step(x, y)
        return [predict(study.held_out).numpy() for _ in range(predictions(run))]

    return lambda: [train(run, start) for run, start in enumerate(study.starts)]


@case.variant("myth", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def clear_session(study: Study) -> Pass:
    """Call keras.backend.clear_session() before each rebuild."""

    def model_for(start: Weights) -> keras.Model:
        keras.backend.clear_session()
        return new_model(start)

    return fit_each(study, model_for)


@case.variant("myth", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def recompile(study: Study) -> Pass:
    """Keep one model, and compile it again for a fresh optimizer."""
    model = new_model(study.starts[0])

    def model_for(start: Weights) -> keras.Model:
        model.set_weights(start)
        compile_model(model)
        return model

    return fit_each(study, model_for)


@case.variant("trap", traces=lambda n: MODEL_TRACES + dataset_traces(n))
def weights_only(study: Study) -> Pass:
    """Reset the weights alone. Each run inherits the last one's momentum."""
    model = new_model(study.starts[0])

    def model_for(start: Weights) -> keras.Model:
        model.set_weights(start)
        return model

    return fit_each(study, model_for)


@case.variant(
    "trap",
    traces=lambda n: MODEL_TRACES + dataset_traces(n),
    skip=None if keras_at_least("3") else "Keras 2 keeps the learning rate out of optimizer.variables",
)
def zero_optimizer(study: Study) -> Pass:
    """Zero every optimizer variable. In Keras 3 the learning rate is one of them."""
    model = new_model(study.starts[0])

    def model_for(start: Weights) -> keras.Model:
        model.set_weights(start)
        for variable in optimizer_variables(model):
            variable.assign(tf.zeros_like(variable))
        return model

    return fit_each(study, model_for)


@case.variant("baseline", traces=dataset_traces)
def eager(study: Study) -> Pass:
    """Rebuild with run_eagerly=True. Only tf.data traces."""
    return fit_each(study, lambda start: new_model(start, run_eagerly=True))
