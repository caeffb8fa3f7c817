"""A loaded SavedModel traces again for each input shape, and never warns."""

import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import keras

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import ENCODER_WIDTH, encoder_block, normal, texts

FEATURES = 16


class Scorer(tf.Module):
    """A tiny scoring model."""

    spec = tf.TensorSpec([None, FEATURES], name="x")

    def __init__(self) -> None:
        self.hidden = tf.Variable(0.3 * normal(FEATURES, 32))
        self.head = tf.Variable(0.3 * normal(32, 1))

    def score(self, x: tf.Tensor) -> tf.Tensor:
        """Return a score for each row."""
        return tf.sigmoid(tf.tanh(x @ self.hidden) @ self.head)


class TextEncoder(tf.Module):
    """A transformer block that encodes texts."""

    spec = tf.TensorSpec([None, None, ENCODER_WIDTH], name="x")

    def __init__(self) -> None:
        self.block = encoder_block()

    def score(self, x: tf.Tensor) -> tf.Tensor:
        """Return one vector for each text."""
        return tf.reduce_mean(self.block(x), axis=1)


def export_and_load(model: Scorer | TextEncoder) -> Any:
    """Export the same method in three ways. Each has a graph for any length."""
    module = tf.Module()
    module.model = model
    module.declared = tf.function(model.score, input_signature=[model.spec])
    module.plain = tf.function(model.score)
    module.relaxed = tf.function(model.score, reduce_retracing=True)
    module.relaxed.get_concrete_function(model.spec)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=module.plain.get_concrete_function(model.spec))
        return tf.saved_model.load(folder)


@dataclass
class Service:
    """A model, its exported and loaded copy, and the requests to serve."""

    original: Scorer | TextEncoder
    requests: list[tf.Tensor]
    loaded: Any


def new_service(model: Scorer | TextEncoder, requests: list[np.ndarray]) -> Service:
    """Export and load the model, and return it with its requests."""
    return Service(model, [tf.constant(x) for x in requests], export_and_load(model))


def make_service(shapes: int) -> Service:
    """Return the small workload, in which no two requests have the same shape."""
    order = np.random.default_rng(1).permutation(shapes)
    return new_service(Scorer(), [normal(n + 1, FEATURES, seed=n) for n in order])


def make_real_service(requests: int) -> Service:
    """Return the real workload: texts of long-tailed lengths."""
    keras.utils.set_random_seed(0)
    return new_service(TextEncoder(), texts(requests, sequences=1))


def expected_scores(service: Service) -> list[np.ndarray]:
    """Compute the right scores with the original model, eagerly."""
    return [service.original.score(x).numpy() for x in service.requests]


case = Case(
    unit="distinct shapes",
    sizes=(3, 12, 50, 200),
    default_size=12,
    demo_size=8,
    max_size=1000,
    inputs=make_service,
    reference=expected_scores,
    real=RealWorkload(
        summary="a transformer encoder block, with one text a request and long-tailed lengths of up to 400",
        unit="requests",
        size=300,
        inputs=make_real_service,
    ),
)


@case.variant("bad", traces=lambda n: n)
def restored_function(service: Service) -> Pass:
    """Call a function that was exported without an input_signature."""
    return lambda: [service.loaded.plain(x).numpy() for x in service.requests]


@case.variant("fix", traces=1, best=True)
def exported_signature(service: Service) -> Pass:
    """Export the function with an input_signature."""
    return lambda: [service.loaded.declared(x).numpy() for x in service.requests]


@case.variant("fix", traces=0)
def serving_signature(service: Service) -> Pass:
    """Call the serving signature, which is a finished graph."""
    serve = service.loaded.signatures["serving_default"]
    return lambda: [serve(x=x)["output_0"].numpy() for x in service.requests]


@case.variant("fix", traces=1)
def concrete_function(service: Service) -> Pass:
    """When you can't export again, ask the loaded function for one general graph."""
    score = service.loaded.plain.get_concrete_function(service.original.spec)
    return lambda: [score(x).numpy() for x in service.requests]


@case.variant("myth", traces=lambda n: n)
def exported_reduce_retracing(service: Service) -> Pass:
    """Export with reduce_retracing=True. The option isn't saved."""
    return lambda: [service.loaded.relaxed(x).numpy() for x in service.requests]


@case.variant("baseline", traces=0)
def eager(service: Service) -> Pass:
    """Run the original Python method."""
    return lambda: [service.original.score(x).numpy() for x in service.requests]
