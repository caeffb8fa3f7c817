"""Matches XLA compilations to the calls that caused them."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from tf_retracing.recorder.graphs import GraphState
from tf_retracing.recorder.internals import is_eager
from tf_retracing.recorder.patching import tensorflow_caller
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recorder.xla_meter import XlaMeter
from tf_retracing.recording import LAST_RUN, RUNS

Reading = tuple[int, int]  # The number of compilations, and their microseconds.


class XlaWatch:
    """Compares the runtime's XLA totals before and after each run of a graph."""

    def __init__(self, tracker: Tracker, meter: XlaMeter | None) -> None:
        self._tracker, self._meter = tracker, meter
        self._claimed: Reading = (0, 0)
        self._lock = threading.Lock()

    def read(self) -> Reading:
        """Return the runtime's totals. Without a meter, return zero and the wall clock."""
        meter = self._meter
        if meter is None:
            return 0, time.perf_counter_ns() // 1000
        return meter.compiles.value, meter.microseconds.value

    def after_run(self, concrete: Any, graph: GraphState, inputs: Sequence[Any], before: Reading) -> None:
        """Record what a run compiled, and count the run towards the compilation that served it."""
        shapes = tuple([_shape(tensor) for tensor in inputs])
        if self._meter is None:
            self._infer(concrete, graph, shapes, before)
        elif self._meter.compiles.value != before[0] and is_eager():
            self._claim(concrete, shapes, before)
        build = graph.compiled.get(shapes)
        if build is not None:
            build.counters[RUNS] += 1
            build.counters[LAST_RUN] = self._tracker.newest_index

    def _claim(self, concrete: Any, shapes: object, before: Reading) -> None:
        # Calls in several threads may overlap one compilation, which must be recorded only once.
        with self._lock:
            start = max(self._claimed, before)
            self._claimed = end = self.read()
        if end[0] > start[0]:
            self._record(concrete, shapes, end[0] - start[0], end[1] - start[1])

    def _infer(self, concrete: Any, graph: GraphState, shapes: object, before: Reading) -> None:
        """Record a compilation for each new set of shapes, when the runtime's count isn't available."""
        if graph.trace and graph.trace.function.jit_compile and shapes not in graph.compiled and is_eager():
            self._record(concrete, shapes, 1, self.read()[1] - before[1])

    def _record(self, concrete: Any, shapes: object, count: int, microseconds: int) -> None:
        self._tracker.record_compilation(tensorflow_caller(), concrete, shapes, count, microseconds / 1e6)


def _shape(tensor: Any) -> object:
    try:
        return tensor._shape_tuple()
    except AttributeError:  # The input is a variable, whose shape is part of the trace.
        return None
