"""A loaded SavedModel traces again for each input shape, and never warns."""

import tempfile
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass

FEATURES = 16
ANY_BATCH = tf.TensorSpec([None, FEATURES], name="x")


class Scorer(tf.Module):
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.hidden = tf.Variable(rng.normal(0, 0.3, (FEATURES, 32)).astype("float32"))
        self.head = tf.Variable(rng.normal(0, 0.3, (32, 1)).astype("float32"))

    def score(self, x: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.tanh(x @ self.hidden) @ self.head)


def export_and_load(scorer: Scorer) -> Any:
    """Export the same method in three ways. Each has a graph for any batch length."""
    module = tf.Module()
    module.scorer = scorer
    module.declared = tf.function(scorer.score, input_signature=[ANY_BATCH])
    module.plain = tf.function(scorer.score)
    module.relaxed = tf.function(scorer.score, reduce_retracing=True)
    module.relaxed.get_concrete_function(ANY_BATCH)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=module.plain.get_concrete_function(ANY_BATCH))
        return tf.saved_model.load(folder)


class Service(NamedTuple):
    original: Scorer
    loaded: Any
    requests: list[tf.Tensor]


def make_service(shapes: int) -> Service:
    rng = np.random.default_rng(1)
    requests = [tf.constant(rng.normal(size=(n + 1, FEATURES)), tf.float32) for n in rng.permutation(shapes)]
    scorer = Scorer()
    return Service(scorer, export_and_load(scorer), requests)


def expected_scores(service: Service) -> list[np.ndarray]:
    hidden, head = service.original.hidden.numpy(), service.original.head.numpy()
    return [1 / (1 + np.exp(-np.tanh(x.numpy() @ hidden) @ head)) for x in service.requests]


case = Case(
    unit="distinct shapes",
    sizes=(3, 12, 50, 200),
    default_size=12,
    demo_size=8,
    max_size=1000,
    inputs=make_service,
    reference=expected_scores,
)


@case.variant("bad", traces=lambda n: n)
def restored_function(service: Service) -> Pass:
    """Call a function that was exported without an input_signature."""
    return lambda: [service.loaded.plain(x).numpy() for x in service.requests]


@case.variant("fix", traces=1)
def exported_signature(service: Service) -> Pass:
    """Export the function with an input_signature."""
    return lambda: [service.loaded.declared(x).numpy() for x in service.requests]


@case.variant("fix", traces=0, best=True)
def serving_signature(service: Service) -> Pass:
    """Call the serving signature, which is a finished graph."""
    serve = service.loaded.signatures["serving_default"]
    return lambda: [serve(x=x)["output_0"].numpy() for x in service.requests]


@case.variant("fix", traces=1)
def concrete_function(service: Service) -> Pass:
    """When you can't export again, ask the loaded function for one general graph."""
    score = service.loaded.plain.get_concrete_function(ANY_BATCH)
    return lambda: [score(x).numpy() for x in service.requests]


@case.variant("myth", traces=lambda n: n)
def exported_reduce_retracing(service: Service) -> Pass:
    """Export with reduce_retracing=True. The option isn't saved."""
    return lambda: [service.loaded.relaxed(x).numpy() for x in service.requests]


@case.variant("baseline", traces=0)
def eager(service: Service) -> Pass:
    """Run the original Python method."""
    return lambda: [service.original.score(x).numpy() for x in service.requests]
