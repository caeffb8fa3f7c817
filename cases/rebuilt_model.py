"""A Keras model is rebuilt for each training run, and warns about functions you never wrote."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload, keras_at_least
from tf_retracing.cases._models import IMAGE, conv_net, normal

EPOCHS = 2
BATCH = 32
Weights = list[np.ndarray]


class Run(NamedTuple):
    """One training run: its starting weights and its data."""

    start: Weights
    x: np.ndarray
    y: np.ndarray
    held_out: np.ndarray
    predictions: int  # How often the held-out rows are predicted.

    def batches(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the batches of all the epochs, in order."""
        return [(self.x[i : i + BATCH], self.y[i : i + BATCH]) for i in range(0, len(self.x), BATCH)] * EPOCHS


class Study(NamedTuple):
    """A way to build the model, and the runs to train it in."""

    build: Callable[[], keras.Model]
    runs: list[Run]


class Regressor(keras.Model):
    """A tiny subclassed model."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(16, activation="tanh")
        self.head = keras.layers.Dense(1)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return a prediction for each row."""
        return self.head(self.hidden(x))


def regressor() -> keras.Model:
    """Return a Regressor that already has its weights."""
    model = Regressor()
    model(np.zeros((1, 8), "float32"))
    return model


def new_model(study: Study, start: Weights, run_eagerly: bool = False) -> keras.Model:
    """Build and compile a model with the given starting weights."""
    model = study.build()
    model.set_weights(start)
    compile_model(model, run_eagerly)
    return model


def compile_model(model: keras.Model, run_eagerly: bool = False) -> None:
    """Compile the model with a new optimizer, and with XLA off."""
    optimizer = keras.optimizers.Adam(0.001)
    optimizer.jit_compile = False  # Keras would turn XLA on, here and below, on a machine with a GPU.
    model.compile(optimizer, "mse", run_eagerly=run_eagerly, jit_compile=False)
    optimizer.build(model.trainable_variables)  # Left to the first step, this costs a second trace.


def predictions(run: int) -> int:
    """Return how often a run predicts: twice in the first two, so that 6 of 8 calls trace in six runs."""
    return 2 if run < 2 else 1


def make_study(rebuilds: int) -> Study:
    """Return the small workload."""
    keras.utils.set_random_seed(0)
    x, held_out = normal(2 * BATCH, 8), normal(BATCH, 8, seed=1)
    starts = [regressor().get_weights() for _ in range(rebuilds)]
    runs = [Run(start, x, np.sin(x[:, :1]), held_out, predictions(i)) for i, start in enumerate(starts)]
    return Study(regressor, runs)


def make_cross_validation(folds: int) -> Study:
    """Return the real workload: one run for each fold."""
    keras.utils.set_random_seed(0)
    images = normal(max(folds, 2), 10 * BATCH, *IMAGE)
    runs = []
    for fold in range(folds):
        x = np.concatenate(np.delete(images, fold, axis=0))
        runs.append(Run(conv_net().get_weights(), x, 10 * x[:, :14].mean(axis=(1, 2)), images[fold], 1))
    return Study(conv_net, runs)


def train_step(model: keras.Model, x: tf.Tensor, y: tf.Tensor) -> None:
    """Take one training step."""
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
    variables = model.trainable_variables
    model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))


def expected_predictions(study: Study) -> list[list[np.ndarray]]:
    """Compute the right predictions by training eagerly."""
    results = []
    for run in study.runs:
        model = new_model(study, run.start)
        for x, y in run.batches():
            train_step(model, x, y)
        results.append([model(run.held_out).numpy()] * run.predictions)
    return results


case = Case(
    unit="rebuilds",
    sizes=(1, 2, 4, 8),
    default_size=2,
    demo_size=6,
    max_size=100,
    inputs=make_study,
    reference=expected_predictions,
    real=RealWorkload(
        summary="cross-validation of a convolutional net, with 320 images a fold and two epochs",
        unit="folds",
        size=5,
        inputs=make_cross_validation,
        tolerance=0.05,  # Graphs and eager kernels round differently, and training amplifies it.
    ),
)


# A model traces once to train and once to predict. Keras 3.0 to 3.15 traces its train function twice.
MODEL_TRACES = 3 if keras_at_least("3") and not keras_at_least("3.16") else 2


def on_batch_traces(n: int) -> int:
    """Return the traces of train_on_batch, which retraced on every call in Keras 3 before 3.7."""
    return 2 + 2 * EPOCHS * n if keras_at_least("3") and not keras_at_least("3.7") else 2


def dataset_traces(n: int) -> int:
    """Return the traces of tf.data: three for the pipeline that each fit or predict call builds."""
    return sum(3 + 3 * predictions(run) for run in range(n))


def fit_each(study: Study, model_for: Callable[[Weights], keras.Model]) -> Pass:
    """Train once from each set of starting weights, and predict the held-out rows."""

    def train(run: Run, model: keras.Model) -> list[np.ndarray]:
        model.fit(run.x, run.y, batch_size=BATCH, epochs=EPOCHS, shuffle=False, verbose=0)
        return [model.predict(run.held_out, verbose=0) for _ in range(run.predictions)]

    return lambda: [train(run, model_for(run.start)) for run in study.runs]


@case.variant("bad", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def rebuild(study: Study) -> Pass:
    """Build and compile a new model for each run."""
    return fit_each(study, partial(new_model, study))


def optimizer_variables(model: keras.Model) -> list[tf.Variable]:
    """Return the optimizer's variables, with the learning rate, which a callback may lower."""
    variables = model.optimizer.variables
    if callable(variables):  # Keras 2, which leaves the rate out.
        return [*variables(), model.optimizer.learning_rate]
    return variables


def restarter(model: keras.Model) -> Callable[[Weights], keras.Model]:
    """Remember the untrained optimizer, and return a function that starts the model over."""
    untrained = [(variable, variable.numpy()) for variable in optimizer_variables(model)]

    def restart(start: Weights) -> keras.Model:
        model.set_weights(start)
        for variable, value in untrained:
            variable.assign(value)
        return model

    return restart


@case.variant("fix", traces=lambda n: MODEL_TRACES + dataset_traces(n), best=True)
def reset(study: Study) -> Pass:
    """Keep one model, and reset its weights and its optimizer. tf.data still traces."""
    return fit_each(study, restarter(new_model(study, study.runs[0].start)))


@case.variant("fix", traces=on_batch_traces)
def reset_on_batch(study: Study) -> Pass:
    """Reset one model, and feed it batches yourself so that tf.data isn't involved."""
    restart = restarter(new_model(study, study.runs[0].start))

    def train(run: Run, model: keras.Model) -> list[np.ndarray]:
        for x, y in run.batches():
            model.train_on_batch(x, y)
        return [model.predict_on_batch(run.held_out) for _ in range(run.predictions)]

    return lambda: [train(run, restart(run.start)) for run in study.runs]


@case.variant("fix", traces=2)
def reset_own_step(study: Study) -> Pass:
    """Reset one model, and train it with a tf.function of your own, which traces once on Keras 2 and 3."""
    model = new_model(study, study.runs[0].start)
    restart = restarter(model)
    step = tf.function(partial(train_step, model))
    predict = tf.function(model)

    def train(run: Run) -> list[np.ndarray]:
        restart(run.start)
        for x, y in run.batches():
            step(x, y)
        return [predict(run.held_out).numpy() for _ in range(run.predictions)]

    return lambda: [train(run) for run in study.runs]


@case.variant("myth", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def clear_session(study: Study) -> Pass:
    """Call keras.backend.clear_session() before each rebuild."""

    def model_for(start: Weights) -> keras.Model:
        keras.backend.clear_session()
        return new_model(study, start)

    return fit_each(study, model_for)


@case.variant("myth", traces=lambda n: MODEL_TRACES * n + dataset_traces(n))
def recompile(study: Study) -> Pass:
    """Keep one model, and compile it again for a fresh optimizer."""
    model = new_model(study, study.runs[0].start)

    def model_for(start: Weights) -> keras.Model:
        model.set_weights(start)
        compile_model(model)
        return model

    return fit_each(study, model_for)


@case.variant("trap", traces=lambda n: MODEL_TRACES + dataset_traces(n))
def weights_only(study: Study) -> Pass:
    """Reset the weights alone. Each run inherits the last one's momentum."""
    model = new_model(study, study.runs[0].start)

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
    """Zero every optimizer variable. In Keras 3 that zeroes the learning rate too, so nothing is learnt."""
    model = new_model(study, study.runs[0].start)

    def model_for(start: Weights) -> keras.Model:
        model.set_weights(start)
        for variable in optimizer_variables(model):
            variable.assign(tf.zeros_like(variable))
        return model

    return fit_each(study, model_for)


@case.variant("baseline", traces=dataset_traces)
def eager(study: Study) -> Pass:
    """Rebuild with run_eagerly=True. Only tf.data traces."""
    return fit_each(study, lambda start: new_model(study, start, run_eagerly=True))
