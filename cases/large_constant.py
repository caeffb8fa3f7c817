"""A function reads a large NumPy array, so the array is copied into its graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_retracing.case import Case, Pass, RealWorkload
from tf_retracing.cases._models import normal

WIDTH = 125
ROWS_A_MEGABYTE = 2000  # Each row holds WIDTH float32 values.


class Search(NamedTuple):
    """A table of item embeddings, and the queries to search it with."""

    table: np.ndarray  # An embedding for each item.
    queries: list[tf.Tensor]


def with_queries(megabytes: int, calls: int, batch: int) -> Search:
    """Return a table of the given size, with one batch of queries for each call."""
    queries = [tf.constant(normal(batch, WIDTH, seed=1 + call)) for call in range(calls)]
    return Search(normal(megabytes * ROWS_A_MEGABYTE, WIDTH), queries)


def make_search(megabytes: int) -> Search:
    """Return the small workload, with one query in each call."""
    return with_queries(megabytes, case.calls, batch=1)


def make_real_search(megabytes: int) -> Search:
    """Return the real workload, with eight queries in each call."""
    assert case.real
    return with_queries(megabytes, case.real.calls, batch=8)


def expected_scores(search: Search) -> list[np.ndarray]:
    """Compute the right scores in NumPy."""
    return [(queries.numpy() @ search.table.T).max(axis=1) for queries in search.queries]


case = Case(
    unit="megabytes",
    sizes=(2, 16, 64),
    default_size=16,
    demo_size=20,
    max_size=1000,
    calls=5,
    inputs=make_search,
    reference=expected_scores,
    real=RealWorkload(
        summary="50 searches of a table of item embeddings, with 8 queries each",
        unit="megabytes",
        size=100,
        calls=50,
        inputs=make_real_search,
    ),
)


def best_scores(queries: tf.Tensor, table: np.ndarray | tf.Tensor) -> tf.Tensor:
    """Return the score of the best item for each query."""
    return tf.reduce_max(tf.matmul(queries, table, transpose_b=True), axis=1)


def serve(search: Search, score: Callable[[tf.Tensor], tf.Tensor]) -> Pass:
    """Return a pass that calls `score` on every batch of queries."""
    return lambda: [score(queries).numpy() for queries in search.queries]


@case.variant("bad", traces=1)
def numpy_array(search: Search) -> Pass:
    """Read the NumPy array inside the function."""
    return serve(search, tf.function(lambda queries: best_scores(queries, search.table)))


@case.variant("fix", traces=1)
def tensor_outside(search: Search) -> Pass:
    """Make the array a tensor once, outside the function."""
    table = tf.constant(search.table)
    return serve(search, tf.function(lambda queries: best_scores(queries, table)))


@case.variant("fix", traces=1)
def variable(search: Search) -> Pass:
    """Keep the array in a tf.Variable."""
    table = tf.Variable(search.table, trainable=False)
    return serve(search, tf.function(lambda queries: best_scores(queries, table)))


@case.variant("fix", traces=1)
def numpy_argument(search: Search) -> Pass:
    """Pass the NumPy array as an argument, which converts it on every call."""
    traced = tf.function(best_scores)
    return serve(search, lambda queries: traced(queries, search.table))


@case.variant("myth", traces=1)
def constant_inside(search: Search) -> Pass:
    """Call tf.constant on the array inside the function. The array is still copied into the graph."""
    return serve(search, tf.function(lambda queries: best_scores(queries, tf.constant(search.table))))


@case.variant("fix", traces=0, best=True)
def eager(search: Search) -> Pass:
    """Make the array a tensor once, and drop tf.function."""
    table = tf.constant(search.table)
    return serve(search, lambda queries: best_scores(queries, table))
