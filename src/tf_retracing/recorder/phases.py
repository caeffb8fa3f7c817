"""The hooks that time each phase, and a way to use them without the rest of the recorder."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any

from tf_retracing.recorder.graph_facts import is_auto_clustering, is_compiled_whole, uses_xla
from tf_retracing.recorder.internals import Internals, find_internals, is_eager
from tf_retracing.recorder.patching import Wrapper, wrapped
from tf_retracing.recorder.stopwatch import Stopwatch, ThreadTimer
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recorder.xla_meter import XlaMeter, find_xla_meter
from tf_retracing.recording import RUN_NANOSECONDS, Build
from tf_retracing.recording.phases import (
    CALL_BEGAN,
    CALL_BUILD,
    CALL_ENDED,
    RAN,
    Phase,
    Span,
    Thread,
    slices_of,
    split,
)


@dataclass
class MeasuredPhases:
    """The seconds that a block spent in each phase. Read it after the block."""

    seconds: dict[Phase, float] = field(default_factory=dict)


@contextlib.contextmanager
def measure_phases(
    clock: Callable[[], float] = time.perf_counter, thread_clock: Callable[[], float] = time.thread_time
) -> Iterator[MeasuredPhases]:
    """Split the time of a block into phases, in every thread. Imports TensorFlow before the clock starts.

    `clock` returns seconds, and has to be the same in every thread, as `time.process_time` is.
    `thread_clock` reads the calling thread's own work. A graph's first run within the block is treated as its
    first run ever.
    """
    spans: dict[int, Span] = {}

    def keep(event: Span | Thread) -> None:
        if isinstance(event, Span):
            spans[event.number] = event

    measured, stopwatch = MeasuredPhases(), Stopwatch(keep, clock, thread_clock)
    with PhaseHooks(stopwatch, find_xla_meter()).installed(find_internals()):
        start = clock()
        try:
            yield measured
        finally:
            stopwatch.sample_all()
            end = clock()
            measured.seconds = split(list(slices_of(list(spans.values()), start, end)), end - start)


@dataclass(slots=True)
class _TimedGraph:
    """What the timing hooks know about a graph that has run."""

    build: Build | None
    index: int
    uses_xla: bool


class PhaseHooks:
    """Wraps TensorFlow's functions to time AutoGraph, tracing and each call of a graph.

    `trace_of(graph)` returns the trace that made a graph. `trace_of(None)` returns the trace in progress.
    """

    def __init__(
        self,
        stopwatch: Stopwatch,
        meter: XlaMeter | None,
        trace_of: Callable[[Any], Build | None] = lambda concrete: None,
    ) -> None:
        self._stopwatch, self._meter, self._trace_of = stopwatch, meter, trace_of
        self._started: WeakTable[_TimedGraph] = WeakTable()
        self._forward_traces: WeakTable[Build | None] = WeakTable()  # Keyed by a gradient's graph.

    def installed(self, internals: Internals) -> contextlib.AbstractContextManager[None]:
        """Return a context manager that keeps the timing hooks in place."""
        gradients = "_forward_and_backward_functions"
        wrappers: list[Wrapper] = [
            (internals.autograph, "_convert_actual", self._time_conversions),
            (internals.tracer, "_create_concrete_function", self._time_traces),
            *((builder, gradients, self._time_gradients) for builder in internals.gradient_builders),
            (internals.concrete_function, "_call_flat", self._time_runs),
        ]
        return wrapped(internals, wrappers, internals)

    def _open_index(self) -> int:
        trace = self._trace_of(None)
        return trace.index if trace else 0

    def _time_conversions(self, convert: Callable[..., Any], internals: Internals) -> Callable[..., Any]:
        def convert_and_time(function: Any, context: Any) -> Any:
            if _is_converted(internals.autograph, function, context):
                return convert(function, context)
            name = str(getattr(function, "__qualname__", ""))
            with self._stopwatch.span(Phase.AUTOGRAPH, self._open_index(), name):
                return convert(function, context)

        return convert_and_time

    def _time_traces(self, create: Callable[..., Any], _: Internals) -> Callable[..., Any]:
        def create_and_time(*args: Any, **kwargs: Any) -> Any:
            with self._stopwatch.span(Phase.TRACING, self._open_index()):
                return create(*args, **kwargs)

        return create_and_time

    def _time_gradients(self, build: Callable[..., Any], _: Internals) -> Callable[..., Any]:
        """Time the new forward and backward graphs that the first call of a graph under a tape builds."""

        def build_and_time(*args: Any, **kwargs: Any) -> Any:
            track = self._stopwatch.track()
            trace = track.calling.build if track.calling else self._trace_of(None)
            with self._stopwatch.span(Phase.TRACING, trace.index if trace else 0, "gradient"):
                functions = build(*args, **kwargs)
            with contextlib.suppress(Exception):
                self._forward_traces.put(functions[2], trace)
            if is_eager():
                track.start_up = self._stopwatch.start_up()
            return functions

        return build_and_time

    def _time_runs(self, run: Callable[..., Any], _: Internals) -> Callable[..., Any]:
        """Time each call of a graph. An ordinary call only updates counters, and any other gets spans."""
        stopwatch, started, clock = self._stopwatch, self._started.by_id, self._stopwatch.clock
        tracks = stopwatch.tracks

        def run_and_time(concrete: Any, *args: Any, **kwargs: Any) -> Any:
            track, graph = tracks.get(get_ident()) or stopwatch.track(), started.get(id(concrete))
            if graph is None or track.open or track.calling:
                if not is_eager():  # The call only adds an operation to a graph that is being traced.
                    return run(concrete, *args, **kwargs)
                with self._unusual_run(track, concrete):
                    return run(concrete, *args, **kwargs)
            counters, before = track.thread.counters, self._read_xla() if graph.uses_xla else None
            track.calling, counters[CALL_BUILD] = graph, graph.index
            counters[CALL_BEGAN] = began = int(clock() * 1e9)
            try:
                return run(concrete, *args, **kwargs)
            finally:
                counters[CALL_ENDED] = ended = int(clock() * 1e9)
                track.calling, counters[CALL_BEGAN] = None, 0
                if track.start_up or (before and before[0] != self._read_xla()[0]):
                    stopwatch.add(track, Phase.RUNNING, began / 1e9, ended / 1e9, graph.index)
                    self._split_run(track, concrete, graph, began / 1e9, ended / 1e9, before)
                else:
                    counters[RAN] += ended - began
                    if graph.build:
                        graph.build.counters[RUN_NANOSECONDS] += ended - began

        return run_and_time

    @contextlib.contextmanager
    def _unusual_run(self, track: ThreadTimer, concrete: Any) -> Iterator[None]:
        """Time a graph's first run, or a run that happens inside another phase."""
        graph, phase = self._started.get(concrete), Phase.RUNNING
        if graph is None:
            graph = self._started.put(concrete, self._describe(concrete))
            # This phase stands only if the run never ends. Otherwise _split_run divides the time.
            phase = Phase.XLA if graph.uses_xla else Phase.OPTIMIZATION
        before = self._read_xla() if graph.uses_xla else None
        with self._stopwatch.span(phase, graph.index):
            track.start_up = None if phase is Phase.RUNNING else self._stopwatch.start_up()
            outer, track.calling = track.calling, graph
            try:
                yield
            finally:
                track.calling = outer
                span = track.open[-1] = track.open[-1]._replace(phase=Phase.RUNNING)
                self._split_run(track, concrete, graph, span.start, self._stopwatch.clock(), before)

    def _describe(self, concrete: Any) -> _TimedGraph:
        trace, is_compiled = self._trace_of(concrete) or self._forward_traces.get(concrete), False
        with contextlib.suppress(Exception):
            is_compiled = uses_xla(concrete) or is_auto_clustering()
        return _TimedGraph(trace, trace.index if trace else 0, is_compiled)

    def _read_xla(self) -> tuple[int, float]:
        """Return the microseconds that XLA has spent compiling so far, and the wall clock."""
        return self._meter.microseconds.value if self._meter else 0, time.perf_counter()

    def _split_run(
        self,
        track: ThreadTimer,
        concrete: Any,
        graph: _TimedGraph,
        start: float,
        end: float,
        before: tuple[int, float] | None,
    ) -> None:
        """Add spans for the parts of a finished call that were spent optimizing and compiling."""
        start_up, track.start_up = track.start_up, None
        compiling = optimizing = 0.0
        if before and self._meter:
            # The runtime times a compilation by the wall clock, which the stopwatch may not be using.
            microseconds, now = self._read_xla()
            compiling = (microseconds - before[0]) / 1e6 / (now - before[1]) * (end - start)
        elif before and start_up:
            compiling = end - start
        start = start_up.time if start_up else start
        compiling = min(compiling, end - start)
        # Optimization runs in the calling thread and kernels run in others, so the calling thread's busy time
        # is the optimization. That doesn't hold when XLA compiles the whole graph.
        if start_up and not is_compiled_whole(concrete):
            optimizing = min(self._stopwatch.busy_seconds() - start_up.busy, end - start - compiling)
        for phase, seconds in ((Phase.OPTIMIZATION, optimizing), (Phase.XLA, compiling)):
            if seconds > 0:
                self._stopwatch.add(track, phase, start, min(start + seconds, end), graph.index)
                start += seconds


def _is_converted(autograph: Any, function: Any, context: Any) -> bool:
    """Return whether AutoGraph has a function in its cache, which it consults on every call in a trace."""
    try:
        transpiler = autograph._TRANSPILER
        return bool(transpiler._cache.has(function, transpiler.get_caching_key(context)))
    except Exception:
        return False
