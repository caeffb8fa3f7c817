"""Match XLA compilations to the calls that set them off."""

import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

from tf_retracing.recorder.graph_facts import called_definitions
from tf_retracing.recorder.graphs import Graph
from tf_retracing.recorder.internals import is_eager
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recorder.xla_meter import XlaMeter
from tf_retracing.recording import LAST_RUN, RUNS

_MUST_COMPILE = "_XlaMustCompile"
Reading = tuple[int, int]  # Compilations, and microseconds.


class XlaWatch:
    def __init__(self, tracker: Tracker, meter: XlaMeter | None) -> None:
        self._tracker, self._meter = tracker, meter
        self._claimed: Reading = (0, 0)
        self._lock = threading.Lock()

    def read(self) -> Reading:
        meter = self._meter
        if meter is None:
            return 0, time.perf_counter_ns() // 1000
        return meter.compiles.value, meter.microseconds.value

    def after_run(self, concrete: Any, graph: Graph, inputs: Sequence[Any], before: Reading) -> None:
        """Record what a run compiled, and count the run towards the compilation that served it."""
        shapes = tuple([_shape(each) for each in inputs])
        if self._meter is None:
            self._infer(concrete, graph, shapes, before)
        elif self._meter.compiles.value != before[0] and is_eager():
            self._claim(concrete, shapes, before)
        build = graph.compiled.get(shapes)
        if build is not None:
            build.counters[RUNS] += 1
            build.counters[LAST_RUN] = self._tracker.newest_index

    def _claim(self, concrete: Any, shapes: object, before: Reading) -> None:
        # Calls in several threads may overlap one compilation, and only one of them may have it.
        with self._lock:
            start = max(self._claimed, before)
            self._claimed = end = self.read()
        if end[0] > start[0]:
            self._record(concrete, shapes, end[0] - start[0], end[1] - start[1])

    def _infer(self, concrete: Any, graph: Graph, shapes: object, before: Reading) -> None:
        """Without the runtime's count, assume that each new set of shapes compiles a function traced here."""
        if graph.trace and graph.trace.function.jit_compile and shapes not in graph.compiled and is_eager():
            self._record(concrete, shapes, 1, self.read()[1] - before[1])

    def _record(self, concrete: Any, shapes: object, count: int, microseconds: int) -> None:
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        self._tracker.compiled(frame, concrete, shapes, count, microseconds / 1e6)


def _shape(tensor: Any) -> object:
    try:
        return tensor._shape_tuple()
    except AttributeError:  # A variable, whose shape is part of the trace.
        return None


def uses_xla(concrete: Any) -> bool:
    """Whether a graph, or any that it calls, has jit_compile=True."""
    return _must_compile(concrete._attrs) or any(
        _must_compile(each.attr) for each in called_definitions(concrete)
    )


def is_auto_clustering() -> bool:
    """Whether TensorFlow may hand parts of any graph to XLA."""
    by_flag = re.search(r"--tf_xla_auto_jit=(?!0|-1)", os.environ.get("TF_XLA_FLAGS", ""))
    return bool(by_flag or sys.modules["tensorflow.python.eager.context"].context()._optimizer_jit)


def _must_compile(attributes: Any) -> bool:
    return _MUST_COMPILE in attributes and attributes[_MUST_COMPILE].b
