"""An evolutionary search calls predict on each model of a population whose members keep changing."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload, keras_at_least
from tf_retracing.cases._models import dense_net, normal

GENERATIONS = 3
Weights = list[np.ndarray]


class Search(NamedTuple):
    """A population of models, the data that scores them, and the mutations to come."""

    build: Callable[[], keras.Model]
    models: list[keras.Model]
    x: np.ndarray
    y: np.ndarray
    mutations: list[list[Weights]]  # For each generation, one for each member that it replaces.


def small_policy() -> keras.Model:
    """Return a tiny network of Dense layers."""
    return dense_net(8, (32, 32), 1)


def convolutional_policy() -> keras.Model:
    """Return a convolutional network with BatchNormalization and Dropout."""
    return keras.Sequential(
        [
            keras.Input((42, 42, 4)),
            keras.layers.Conv2D(16, 4, strides=2, activation="relu"),
            keras.layers.BatchNormalization(),
            keras.layers.Conv2D(32, 4, strides=2, activation="relu"),
            keras.layers.BatchNormalization(),
            keras.layers.Flatten(),
            keras.layers.Dense(128, activation="relu"),
            keras.layers.Dropout(0.2),
            keras.layers.Dense(6),
        ]
    )


def replaced(models: int) -> int:
    """Return how many members each generation replaces."""
    return max(1, models // 5)


def new_search(build: Callable[[], keras.Model], size: int, rows: int, generations: int) -> Search:
    """Return a search over `size` models that `build` makes."""
    keras.utils.set_random_seed(0)
    models = [build() for _ in range(size)]
    x = normal(rows, *models[0].input_shape[1:])
    rng = np.random.default_rng(0)

    def mutation() -> Weights:
        return [rng.normal(0, 0.02, weight.shape).astype("float32") for weight in models[0].weights]

    mutations = [[mutation() for _ in range(replaced(size))] for _ in range(generations)]
    return Search(build, models, x, np.sin(x.reshape(rows, -1)[:, :1]), mutations)


def make_search(size: int) -> Search:
    """Return the small workload."""
    return new_search(small_policy, size, rows=256, generations=GENERATIONS)


def make_real_search(size: int) -> Search:
    """Return the real workload."""
    return new_search(convolutional_policy, size, rows=64, generations=5)


def evolve(search: Search, predict_all: Callable[[], Any], replace: Callable[[int, Weights], None]) -> Pass:
    """Each generation scores every member, then replaces the worst with mutated copies of the best."""
    genomes = [model.get_weights() for model in search.models]

    def generation(mutations: list[Weights]) -> np.ndarray:
        errors = np.square(np.asarray(predict_all()) - search.y).mean(axis=(1, 2))
        ranking = np.argsort(errors)
        for parent, loser, mutation in zip(ranking, ranking[::-1], mutations):
            genomes[loser] = [weight + noise for weight, noise in zip(genomes[parent], mutation)]
            replace(loser, genomes[loser])
        return errors

    return lambda: [generation(mutations) for mutations in search.mutations]


def expected_errors(search: Search) -> list[np.ndarray]:
    """Compute the right errors by calling each model eagerly."""
    return evolve_models(search, lambda model: model(search.x, training=False))()


case = Case(
    unit="models",
    sizes=(1, 3, 15, 50),
    default_size=3,
    demo_size=5,
    max_size=500,
    inputs=make_search,
    reference=expected_errors,
    real=RealWorkload(
        summary="convolutional policies with BatchNormalization and Dropout, over 5 generations",
        unit="models",
        size=15,
        inputs=make_real_search,
    ),
)


def models_scored(n: int) -> int:
    """Return how many different models a search of `n` members scores."""
    return n + (GENERATIONS - 1) * replaced(n)


def dataset_traces(n: int) -> int:
    """Return the traces of tf.data: three for the pipeline that each predict call builds."""
    return 3 * GENERATIONS * n


def evolve_models(search: Search, predict: Callable[[keras.Model], np.ndarray]) -> Pass:
    """Keep one Keras model a member, and build a new one for each replacement."""
    models = list(search.models)

    def replace(member: int, weights: Weights) -> None:
        models[member] = search.build()
        models[member].set_weights(weights)

    return evolve(search, lambda: [predict(model) for model in models], replace)


def evolve_in_template(search: Search, template: keras.Model, predict: Callable[[], np.ndarray]) -> Pass:
    """Keep only each member's weights, and load them into one model in turn."""
    members = [model.get_weights() for model in search.models]

    def predict_member(weights: Weights) -> np.ndarray:
        template.set_weights(weights)
        return predict()

    return evolve(search, lambda: [predict_member(weights) for weights in members], members.__setitem__)


@case.variant("bad", traces=lambda n: models_scored(n) + dataset_traces(n))
def predict_each(search: Search) -> Pass:
    """Call predict on each model."""
    return evolve_models(search, lambda model: model.predict(search.x, batch_size=len(search.x), verbose=0))


@case.variant("fix", traces=models_scored)
def predict_on_batch(search: Search) -> Pass:
    """Skip tf.data with predict_on_batch. Each new model still traces once."""
    return evolve_models(search, lambda model: model.predict_on_batch(search.x))


@case.variant("fix", traces=1, best=True)
def traced_template(search: Search) -> Pass:
    """Trace one model, and load each member's weights into it."""
    template = search.build()

    @tf.function
    def predict(x: tf.Tensor) -> tf.Tensor:
        return template(x, training=False)

    x = tf.constant(search.x)
    return evolve_in_template(search, template, lambda: predict(x).numpy())


class Population:
    """Keras models of one architecture, predicted in one call. Replacing a member never retraces."""

    def __init__(self, models: Sequence[keras.Model], forward: Callable[..., tf.Tensor]) -> None:
        """`forward(template, weights, x)` gets each weight with a leading axis of members."""
        self._template, self._forward = models[0], forward
        self._graph: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None
        self._shapes = [tuple(weight.shape) for weight in models[0].weights]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]
        # One row a member: a single array crosses into TensorFlow much faster than one for each weight.
        self._rows = np.empty((len(models), sum(self._sizes)), "float32")
        parts = np.split(self._rows, np.cumsum(self._sizes)[:-1], axis=1)
        self.weights = [part.reshape(-1, *shape) for part, shape in zip(parts, self._shapes)]
        for member, model in enumerate(models):
            self.set_weights(member, model.get_weights())

    def get_weights(self, member: int) -> Weights:
        """Return a copy of one member's weights."""
        return [stack[member].copy() for stack in self.weights]

    def set_weights(self, member: int, weights: Weights) -> None:
        """Replace one member's weights."""
        for stack, weight in zip(self.weights, weights):
            stack[member] = weight

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Return every member's output for a batch of any length, as (members, rows, outputs)."""
        if self._graph is None:  # A subclassed model doesn't know its input's shape, so wait for one.
            specs = tf.TensorSpec(self._rows.shape), tf.TensorSpec([None, *x.shape[1:]])
            self._graph = tf.function(self._predict, autograph=False).get_concrete_function(*specs)
        return self._graph(tf.constant(self._rows), tf.constant(x, tf.float32)).numpy()

    def _predict(self, rows: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        parts = zip(tf.split(rows, self._sizes, axis=1), self._shapes)
        return self._forward(self._template, [tf.reshape(part, (-1, *shape)) for part, shape in parts], x)


def any_layers(template: keras.Model, weights: list[tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """Run every member of any architecture, by vectorizing the template's call."""

    def predict(member: list[tf.Tensor]) -> tf.Tensor:
        # Variables that aren't weights, such as Dropout's seed, keep the template's values.
        with keras.StatelessScope(list(zip(template.weights, member))):
            return template(x, training=False)

    return tf.vectorized_map(predict, weights)


@case.variant("fix", traces=1, skip=None if keras_at_least("3") else "StatelessScope needs Keras 3")
def vectorized(search: Search) -> Pass:
    """Stack the weights, and vectorize one model's call over them."""
    population = Population(search.models, any_layers)
    return evolve(search, lambda: population.predict(search.x), population.set_weights)


def dense_layers(template: keras.Model, weights: list[tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """Run every member of a Dense network, with one batched matmul for each layer."""
    if not all(isinstance(layer, keras.layers.Dense) and layer.use_bias for layer in template.layers):
        raise ValueError("dense_layers needs a Sequential model of Dense layers with biases")
    for layer, kernels, biases in zip(template.layers, weights[::2], weights[1::2]):
        x = layer.activation(x @ kernels + biases[:, None])
    return x


@case.variant("fix", traces=1, skip_real="it handles only Dense layers")
def stacked(search: Search) -> Pass:
    """Stack the weights, and run each Dense layer as one batched matmul."""
    population = Population(search.models, dense_layers)
    return evolve(search, lambda: population.predict(search.x), population.set_weights)


@case.variant("myth", traces=lambda n: 1 + dataset_traces(n))
def template_predict(search: Search) -> Pass:
    """Reuse one model with set_weights, and keep calling predict."""
    template = search.build()
    return evolve_in_template(
        search, template, lambda: template.predict(search.x, batch_size=len(search.x), verbose=0)
    )


@case.variant("baseline", traces=0)
def eager(search: Search) -> Pass:
    """Call each model directly, with no graph."""
    return evolve_models(search, lambda model: model(search.x, training=False).numpy())


@case.variant("baseline", traces=0, skip_real="it handles only Dense layers")
def numpy(search: Search) -> Pass:
    """Run the stacked matmuls in NumPy."""
    population = Population(search.models, dense_layers)

    def predict_all() -> np.ndarray:
        x = search.x
        *hidden, last = zip(population.weights[::2], population.weights[1::2])
        for kernels, biases in hidden:
            x = np.maximum(x @ kernels + biases[:, None], 0)
        return x @ last[0] + last[1][:, None]

    return evolve(search, predict_all, population.set_weights)
