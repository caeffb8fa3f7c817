"""The wrappers that replace TensorFlow's own functions while a recording is open.

Each `_watch_*` function takes one of TensorFlow's functions and returns its replacement.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from tf_retracing.recorder import runs
from tf_retracing.recorder.callers import outwards
from tf_retracing.recorder.internals import Internals
from tf_retracing.recorder.late_variables import describe_late_variable, is_late_variable
from tf_retracing.recorder.patching import Wrapper, tensorflow_caller, wrapped
from tf_retracing.recorder.pauses import pausing_wrappers
from tf_retracing.recorder.phases import PhaseHooks
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recorder.xla_meter import XlaMeter
from tf_retracing.recorder.xla_watch import XlaWatch
from tf_retracing.recording import LAST_RUN, RUNS

_SIZEABLE_BYTES = 10_000  # Arrays of this size are recorded, since many copies may add up to a large one.


def install_hooks(internals: Internals, tracker: Tracker, meter: XlaMeter | None) -> contextlib.ExitStack:
    """Hook TensorFlow. Closing the returned stack removes the hooks."""
    wrappers: list[Wrapper] = [
        (internals.tracer, "_create_concrete_function", _watch_traces),
        (internals.concrete_function, "_call_flat", functools.partial(_watch_runs, meter=meter)),
        (internals.func_graph, "_create_op_internal", _watch_operations),
        (internals.tensor_util, "make_tensor_proto", _watch_constants),
        (internals.function, "__init__", _watch_functions),
        (internals.variable_maker, "__call__", _watch_variables),
        (internals.logging, "warning", _watch_warnings),
        *pausing_wrappers(internals),
    ]
    stack = contextlib.ExitStack()
    stack.enter_context(PhaseHooks(tracker.stopwatch, meter, tracker.trace_of).installed(internals))
    stack.callback(tracker.reads.close)
    stack.enter_context(wrapped(internals, wrappers, tracker))
    return stack


def _watch_traces(create: Callable[..., Any], tracker: Tracker) -> Callable[..., Any]:
    """Record each trace."""

    def create_and_record(*args: Any, **kwargs: Any) -> Any:
        with tracker.tracing(tensorflow_caller()) as result:
            result.append(create(*args, **kwargs))
        return result[0]

    return create_and_record


def _watch_runs(run: Callable[..., Any], tracker: Tracker, meter: XlaMeter | None) -> Callable[..., Any]:
    """Count each run of a graph, and look for stale captures and XLA compilations."""
    graphs, pipelines, open_traces = tracker.graphs.by_id, tracker.pipelines, tracker.open_anywhere
    xla = XlaWatch(tracker, meter)

    # This runs on every cache hit, where even passing on *args and **kwargs shows in the benchmark.
    def run_and_record(
        concrete: Any, inputs: Any, captured_inputs: Any, cancellation_manager: Any = None
    ) -> Any:
        graph = graphs.get(id(concrete)) or tracker.graph_of(concrete, tensorflow_caller())
        counters = graph.counters
        counters[RUNS] += 1
        counters[LAST_RUN] = tracker.newest_index
        if graph.reads or open_traces:
            runs.check_reads(tracker, graph)
        if pipelines.open:
            runs.end_pipeline(tracker, sys._getframe(1))
        if cancellation_manager is not None:  # Only older versions of TensorFlow pass this.
            return run(concrete, inputs, captured_inputs, cancellation_manager)
        if graph.uses_xla is False:
            return run(concrete, inputs, captured_inputs)
        before = xla.read()
        if graph.uses_xla:
            result = run(concrete, inputs, captured_inputs)
        else:
            with runs.first_run(tracker, concrete, graph):
                result = run(concrete, inputs, captured_inputs)
        try:
            if graph.uses_xla:
                xla.after_run(concrete, graph, inputs, before)
        except Exception:  # The program must get its result. The recording's total still has the compilation.
            pass
        return result

    return run_and_record


def _watch_operations(create: Callable[..., Any], tracker: Tracker) -> Callable[..., Any]:
    """Count each operation that a trace makes."""

    def create_and_count(graph: Any, op_type: str, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        operation = create(graph, op_type, inputs, *args, **kwargs)
        try:  # This runs for every operation, and contextlib.suppress is slower.
            if trace := tracker.open_trace:
                tracker.censuses[trace].count(sys._getframe(1), op_type, inputs, operation, graph)
        except Exception:  # The program must get its operation.
            pass
        return operation

    return create_and_count


def _watch_constants(copy: Callable[..., Any], tracker: Tracker) -> Callable[..., Any]:
    """Record the arrays that a trace copies into constants."""

    def copy_and_record(values: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            proto = copy(values, *args, **kwargs)
        except ValueError as error:
            if "larger than 2GB" in str(error):
                with contextlib.suppress(Exception):
                    array = sys.modules["numpy"].asarray(values)
                    description = _describe_array(array.dtype.name, array.shape)
                    tracker.record_copied_array(array.nbytes, description, sys._getframe(1), was_refused=True)
            raise
        if trace := tracker.open_trace:
            with contextlib.suppress(Exception):
                size = len(proto.tensor_content) or proto.ByteSize()
                trace.constant_bytes += size
                if size >= _SIZEABLE_BYTES:
                    dtype = sys.modules["tensorflow"].as_dtype(proto.dtype).name
                    shape = tuple(dimension.size for dimension in proto.tensor_shape.dim)
                    tracker.record_copied_array(size, _describe_array(dtype, shape), sys._getframe(1))
        return proto

    return copy_and_record


def _describe_array(dtype: str, shape: tuple[int, ...]) -> str:
    return f"{dtype} array of shape {shape}"


def _watch_functions(initialise: Callable[..., None], tracker: Tracker) -> Callable[..., None]:
    """Note where each `tf.function` is made."""

    def initialise_and_record(function: Any, *args: Any, **kwargs: Any) -> None:
        initialise(function, *args, **kwargs)
        with contextlib.suppress(Exception):
            tracker.note_new_function(function, sys._getframe(1))

    return initialise_and_record


def _watch_variables(create: Callable[..., Any], tracker: Tracker) -> Callable[..., Any]:
    """Note where each variable is made, and record those that a trace refuses."""

    def create_and_record(*args: Any, **kwargs: Any) -> Any:
        if args[0].__name__ == "_UnreadVariable":  # Every assign() returns one, and it isn't a new variable.
            return create(*args, **kwargs)
        # Keras's compile() makes a metric's variables, so it can be seen here without a hook on Keras.
        if any(frame.f_code.co_name == "compile" for frame in outwards(sys._getframe(1))):
            with contextlib.suppress(Exception):
                tracker.note_keras_compile(sys._getframe(1))
        try:
            variable = create(*args, **kwargs)
        except ValueError as error:
            if is_late_variable(error) and (trace := tracker.open_trace):
                tracker.publish(describe_late_variable(sys._getframe(1), trace))
            raise
        with contextlib.suppress(Exception):
            tracker.additions.note_variable(variable, sys._getframe(1), tracker.newest_index)
        return variable

    return create_and_record


def _watch_warnings(warn: Callable[..., None], tracker: Tracker) -> Callable[..., None]:
    """Record TensorFlow's retracing warnings."""

    def record_and_warn(message: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(message, str) and "triggered tf.function retracing" in message:
            tracker.record_warning(message, sys._getframe(1))
        warn(message, *args, **kwargs)

    return record_and_warn
