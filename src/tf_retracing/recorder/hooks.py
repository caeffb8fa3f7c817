"""The two wrappers that replace TensorFlow's own functions while a recording is open."""

import contextlib
import ctypes
import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tf_retracing.recorder.internals import Internals
from tf_retracing.recorder.tracker import Graph, Tracker
from tf_retracing.recorder.xla_meter import XlaMeter

_MUST_COMPILE = "_XlaMustCompile"


@contextlib.contextmanager
def replaced(holder: object, name: str, replacement: object) -> Iterator[None]:
    """Replace an attribute for the length of a block."""
    original = getattr(holder, name)
    setattr(holder, name, replacement)
    try:
        yield
    finally:
        setattr(holder, name, original)


def install_hooks(internals: Internals, tracker: Tracker, meter: XlaMeter | None) -> contextlib.ExitStack:
    """Hook TensorFlow. Closing the result restores it."""
    tracer, concrete, tracebacks = internals.tracer, internals.concrete_function, internals.traceback_utils
    watch_runs = _watch_runs(concrete._call_flat, tracker, meter)
    stack = contextlib.ExitStack()
    stack.enter_context(replaced(tracer, "_create_concrete_function", _watch_traces(tracer, tracker)))
    stack.enter_context(replaced(concrete, "_call_flat", watch_runs))
    if hasattr(tracebacks, "_EXCLUDED_PATHS"):  # Keeps the wrappers out of the program's error messages.
        stack.enter_context(
            replaced(tracebacks, "_EXCLUDED_PATHS", (*tracebacks._EXCLUDED_PATHS, str(Path(__file__))))
        )
    return stack


def _watch_traces(tracer: Any, tracker: Tracker) -> Callable[..., Any]:
    create = tracer._create_concrete_function

    @functools.wraps(create)
    def create_and_record(*args: Any, **kwargs: Any) -> Any:
        with tracker.tracing(sys._getframe(1)) as made:
            made.append(create(*args, **kwargs))
        return made[0]

    return create_and_record


def _watch_runs(run: Callable[..., Any], tracker: Tracker, meter: XlaMeter | None) -> Callable[..., Any]:
    graphs = tracker.graphs.by_id
    compiles = meter.compiles if meter else ctypes.c_int64()
    microseconds = meter.microseconds if meter else ctypes.c_int64()
    claims = _Claims(compiles, microseconds)

    # This runs on every cache hit, so the usual path is a few reads and no calls.
    @functools.wraps(run)
    def run_and_record(concrete: Any, *args: Any, **kwargs: Any) -> Any:
        before = (compiles.value, microseconds.value) if meter else (0, time.perf_counter())
        result = run(concrete, *args, **kwargs)
        graph = graphs.get(id(concrete))
        if graph is not None and graph.trace is not None:
            graph.trace.runs += 1
            graph.trace.last_run = tracker.newest_index
        if compiles.value != before[0] or (graph is not None and (graph.compiled or not meter)):
            # Whatever goes wrong in the bookkeeping, the program must get its result.
            with contextlib.suppress(Exception):
                note_xla(concrete, args[0] if args else kwargs["args"], before)
        return result

    def note_xla(concrete: Any, inputs: Any, before: tuple[int, float]) -> None:
        graph = tracker.graph_of(concrete)
        if meter is None and not (graph.function and graph.function.jit_compile):
            return
        if not _uses_xla(concrete, graph) or not _ran_eagerly():
            return
        shapes = tuple([each._shape_tuple() if hasattr(each, "_shape_tuple") else None for each in inputs])
        if meter is None:  # Without the runtime's count, assume that each new set of shapes compiles.
            count, seconds = int(shapes not in graph.compiled), time.perf_counter() - before[1]
        else:
            count, seconds = claims.take(*before) if compiles.value != before[0] else (0, 0.0)
        if count:
            tracker.compiled(sys._getframe(2), concrete, shapes, count, seconds)
        if build := graph.compiled.get(shapes):
            build.runs += 1
            build.last_run = tracker.newest_index

    return run_and_record


class _Claims:
    """Hands each compilation to one call only, when calls in several threads overlap it."""

    def __init__(self, compiles: ctypes.c_int64, microseconds: ctypes.c_int64) -> None:
        self._compiles, self._microseconds = compiles, microseconds
        self._taken = (0, 0)
        self._lock = threading.Lock()

    def take(self, compiles_before: int, microseconds_before: float) -> tuple[int, float]:
        with self._lock:
            start = max(self._taken, (compiles_before, microseconds_before))
            self._taken = (self._compiles.value, self._microseconds.value)
            return self._taken[0] - start[0], (self._taken[1] - start[1]) / 1e6


def _ran_eagerly() -> bool:
    return bool(sys.modules["tensorflow"].executing_eagerly())


def _uses_xla(concrete: Any, graph: Graph) -> bool:
    """Whether the graph or one that it calls is compiled, or else the compilation was another thread's."""
    if graph.uses_xla is None:
        graph.uses_xla = _must_compile(concrete.function_def) or any(
            map(_must_compile, concrete.graph.as_graph_def().library.function)
        )
    return graph.uses_xla


def _must_compile(definition: Any) -> bool:
    return _MUST_COMPILE in definition.attr and definition.attr[_MUST_COMPILE].b
