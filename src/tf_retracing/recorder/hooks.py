"""The two wrappers that replace TensorFlow's own functions while a recording is open."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tf_retracing.recorder.internals import Internals
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recorder.xla_meter import XlaMeter
from tf_retracing.recorder.xla_watch import XlaWatch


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
    xla = XlaWatch(tracker, meter)

    # This runs on every cache hit, where even passing on *args and **kwargs shows in the benchmark.
    @functools.wraps(run)
    def run_and_record(
        concrete: Any, inputs: Any, captured_inputs: Any, cancellation_manager: Any = None
    ) -> Any:
        graph = graphs.get(id(concrete)) or tracker.graph_of(concrete)
        trace = graph.trace
        if trace is not None:
            trace.runs += 1
            trace.last_run = tracker.newest_index
        if cancellation_manager is not None:  # Only older versions have it.
            return run(concrete, inputs, captured_inputs, cancellation_manager)
        if graph.uses_xla is False:
            return run(concrete, inputs, captured_inputs)
        before = xla.read()
        result = run(concrete, inputs, captured_inputs)
        try:  # noqa: SIM105, as contextlib.suppress is slow enough to show here.
            xla.after_run(concrete, graph, inputs, before)
        except Exception:  # The program must get its result. The recording's total still has the compilation.
            pass
        return result

    return run_and_record
