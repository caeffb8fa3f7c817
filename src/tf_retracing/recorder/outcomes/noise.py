"""Makes a function draw the same random numbers, whether it runs as one graph or as many.

A random operation's stream starts afresh with each graph. A trial therefore replaces the operation with its
stateless version, seeded by the number of the call and the operation's position in the graph.
"""

import importlib
import itertools
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from tf_retracing.recorder.outcomes.observer import Observer
from tf_retracing.recorder.weak_table import WeakTable

_OPERATIONS = {  # Each stateful operation, with its stateless version and the parameters they share.
    "random_uniform": ("stateless_random_uniform", ("shape", "dtype")),
    "random_standard_normal": ("stateless_random_normal", ("shape", "dtype")),
    "truncated_normal": ("stateless_truncated_normal", ("shape", "dtype")),
    "random_uniform_int": ("stateless_random_uniform_int", ("shape", "minval", "maxval")),
    "multinomial": ("stateless_multinomial", ("logits", "num_samples")),
}
_KEPT_KEYWORDS = ("name", "output_dtype")
_SEED_KEY = "tf_retracing_seed"


def seed_by_call(observer: Observer) -> None:
    """Replace TensorFlow's stateful random operations until the process ends."""
    stateful = importlib.import_module("tensorflow.python.ops.gen_random_ops")
    stateless = importlib.import_module("tensorflow.python.ops.gen_stateless_random_ops")
    seeds = _Seeds(observer)
    for name, (stateless_name, parameters) in _OPERATIONS.items():
        draw = _replacement(getattr(stateful, name), getattr(stateless, stateless_name), parameters, seeds)
        setattr(stateful, name, draw)


def _replacement(
    original: Callable[..., Any],
    stateless_version: Callable[..., Any],
    parameters: tuple[str, ...],
    seeds: "_Seeds",
) -> Callable[..., Any]:
    def draw(*args: Any, **kwargs: Any) -> Any:
        if (seed := seeds.for_next_operation()) is None:
            return original(*args, **kwargs)
        shared = {name: value for name, value in kwargs.items() if name in parameters + _KEPT_KEYWORDS}
        return stateless_version(**dict(zip(parameters, args, strict=False)), **shared, seed=seed)

    return draw


class _Seeds:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._places: WeakTable[Iterator[int]] = WeakTable()
        self._other_calls = itertools.count(1)

    def for_next_operation(self) -> Any:
        """Return the seed tensor for a new random operation, or None outside a function's own graph.

        In a loop's body, for example, every iteration would get the same seed.
        """
        tf = sys.modules["tensorflow"]
        if self._observer.open is None or tf.executing_eagerly():
            return None
        graph = tf.compat.v1.get_default_graph()
        if not (graph.building_function and _is_plain(graph)):
            return None
        spec = tf.TensorSpec([2], tf.int64)
        with tf.init_scope():
            when_saved = tf.constant([0, 0], tf.int64)
        of_call = graph.capture_call_time_value(self._of_call, spec, _SEED_KEY, when_saved)
        places = self._places.get(graph) or self._places.put(graph, itertools.count())
        place = zlib.crc32(graph.name.encode()) + next(places)
        return of_call + tf.constant([0, place], tf.int64)

    def _of_call(self) -> Any:
        call = self._observer.open
        tf = sys.modules["tensorflow"]
        if call:
            call.draws_noise = True
        return tf.constant([call.number if call else -next(self._other_calls), 0], tf.int64)


def _is_plain(graph: Any) -> bool:
    """Return whether a graph is outside any branch, loop body or tf.data function."""
    while graph.building_function:
        if type(graph).__name__ != "FuncGraph" or graph.name.startswith("Dataset_"):
            return False
        graph = graph.outer_graph
    return True
