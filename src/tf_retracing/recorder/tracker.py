"""Turns TensorFlow's cache misses and XLA's compilations into Build events."""

import contextlib
import itertools
import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Protocol

from tf_retracing.recorder import functions, graph_facts, making
from tf_retracing.recorder.additions import AdditionTracker
from tf_retracing.recorder.arguments import ArgumentReader
from tf_retracing.recorder.callers import Callers, dispatch_frames, main_thread_site, read_callers
from tf_retracing.recorder.captures import Read, Reads
from tf_retracing.recorder.census import Census
from tf_retracing.recorder.graphs import GraphState
from tf_retracing.recorder.internals import KEY_NAMES, Internals
from tf_retracing.recorder.memory import resident_bytes
from tf_retracing.recorder.models import read_settings
from tf_retracing.recorder.numbers import NumberFinder
from tf_retracing.recorder.pipelines import PipelineTimer
from tf_retracing.recorder.stages import StageLinks
from tf_retracing.recorder.stopwatch import Stopwatch
from tf_retracing.recorder.trace_reads import TraceReads
from tf_retracing.recorder.weak_table import SerialNumbers, WeakTable
from tf_retracing.recording import (
    Argument,
    Build,
    CopiedArray,
    Event,
    Function,
    Maker,
    Origin,
    RetracingWarning,
    TraceBegun,
)

# TensorFlow traces these to initialise the variables that another trace has just created.
_INITIALISERS = ("initialize_variables", "fn_with_cond")
_GRADIENT = re.compile(r"__backward_(.*)_\d+")
_UNREADABLE = Function("<unknown function>", (), Origin.LIBRARY)


class Sink(Protocol):
    """A destination for events: a recording in memory or on disk."""

    def add(self, event: Event) -> None:
        """Store an event."""

    def amend(self, build: Build) -> None:
        """Update a build that has changed since it was added."""


@dataclass(slots=True)
class _FunctionState:
    """What the tracker knows about one live `tf.function`."""

    function: Function
    newest: Build | None = None
    traces: int = 0
    reads: dict[object, Sequence[Read]] = field(default_factory=dict)  # TraceReads fills this.
    numbers: NumberFinder = field(default_factory=NumberFinder)


class _ThreadTraces(threading.local):
    """One thread's traces in progress, and the last one that it finished."""

    def __init__(self) -> None:
        self.open: list[Build] = []
        self.finished: Build | None = None


class Tracker:
    """Turns what the hooks see into events. All open recordings share one, so nesting them costs nothing."""

    def __init__(self, internals: Internals) -> None:
        self.sinks: tuple[Sink, ...] = ()
        self.graphs: WeakTable[GraphState] = WeakTable()
        self.newest_index = 0
        self.open_anywhere: list[Build] = []  # The traces in progress, in any thread.
        self.censuses: dict[Build, Census] = {}  # The census of each trace in progress.
        self.stopwatch = Stopwatch(self.publish, time.time)
        self.models = SerialNumbers()
        self.additions = AdditionTracker(self.models)
        self.pipelines = PipelineTimer()
        self.reads = TraceReads(self.publish)
        self._internals = internals
        self._indices = itertools.count(1)
        self._states: WeakTable[_FunctionState] = WeakTable()
        self._makers: WeakTable[Maker] = WeakTable()
        self._wrapping_calls: WeakTable[list[making.WrappingCall]] = WeakTable()
        self._objects = SerialNumbers()
        self._compile_sites: dict[int, Maker] = {}  # Keyed by the serial number of the Keras model.
        self._just_compiled: set[int] = set()  # Models compiled since a library last made them a function.
        self._newest_compiles: dict[str, Build] = {}
        self._variable_sets: dict[frozenset[int], frozenset[int]] = {}
        self._resident_bytes = resident_bytes()  # The memory at the end of the newest build.
        self._reader = ArgumentReader()
        self._stages = StageLinks()
        self._thread = _ThreadTraces()

    @property
    def open_trace(self) -> Build | None:
        """The innermost trace in progress. A tf.distribute replica's thread continues its caller's trace."""
        traces = self._thread.open or (self.open_anywhere if _replica() is not None else ())
        return traces[-1] if traces else None

    @contextlib.contextmanager
    def tracing(self, lookup: FrameType) -> Iterator[list[Any]]:
        """Record the trace that runs inside the block.

        `lookup` is the frame that missed the cache. The caller must append the new graph to the yielded list.
        """
        build, state, target = self._begin_trace(lookup)
        result: list[Any] = []
        enclosing = self.open_trace
        self.pipelines.trace_begins(build)
        self._stages.link(build)
        outermost = self._thread.open[0] if self._thread.open else enclosing or build
        self.publish(TraceBegun(build.index, outermost.index, build.function, build.site))
        self.censuses[build] = Census(lookup)
        self._thread.open.append(build)
        self.open_anywhere.append(build)
        build.resident_bytes, start = resident_bytes(), time.perf_counter()
        try:
            with self.reads.of_trace(build, target, state.reads) as reads:
                yield result
        finally:
            self._thread.open.pop()
            self.open_anywhere.remove(build)
            census = self.censuses.pop(build)
        seconds, self._resident_bytes = time.perf_counter() - start, resident_bytes()
        grown = self._resident_bytes - build.resident_bytes
        build.seconds += seconds
        build.grown_bytes += grown
        if enclosing:
            enclosing.seconds -= seconds
            enclosing.grown_bytes -= grown
        with contextlib.suppress(Exception):
            build.operations = graph_facts.count_operations(result[0])
            build.runs_a_loop = census.has_graph_loop
            build.authors, build.loops = census.finish()
        self._finish_trace(build, state, target, result[0], reads)

    def _finish_trace(
        self, build: Build, state: _FunctionState, target: Any, concrete: Any, reads: Reads
    ) -> None:
        """Add the facts about a finished graph to its build, and publish the build."""
        # A function that creates variables is traced twice. The second graph's runs count for the first.
        is_second = build.is_routine and not build.replica and build.parent is state.newest
        credited = build.parent if build.parent and is_second else build
        state.newest = self._thread.finished = credited
        state.traces += 1
        with contextlib.suppress(Exception):
            variables = graph_facts.captured_variables(concrete)
            credited.variables = self._variable_sets.setdefault(variables, variables)
            credited.architecture = graph_facts.architecture(concrete) if variables else 0
            if not build.function.jit_compile:
                credited.random_streams = graph_facts.seeded_streams(concrete)
            build.large_array = self.reads.large_array(concrete, reads)
            credited.addition = self.additions.latest_captured(credited, concrete)
        with contextlib.suppress(Exception):
            build.number_uses = state.numbers.uses(concrete, getattr(target, "__code__", None), build)
        self.pipelines.trace_ends(build)
        self.publish(build)
        if credited is not build:
            for sink in self.sinks:
                sink.amend(credited)
        self.graphs.put(concrete, GraphState(credited, credited.counters, build.function, reads))

    def record_compilation(
        self, caller: FrameType, concrete: Any, shapes: object, count: int, seconds: float
    ) -> None:
        """Record the XLA compilations that one run of a graph caused."""
        graph = self.graph_of(concrete, caller)
        callers = read_callers(caller, self.models)
        function = graph.function = graph.function or functions.describe_graph(concrete)
        is_first = graph.trace is not None and graph.newest_compile is None
        arguments = self._call_arguments(list(dispatch_frames(caller)), function)
        build = self._new_build(function, callers, arguments, is_first)
        build.parent, build.xla_compiles, build.seconds = graph.trace, count, seconds
        build.previous = graph.newest_compile.arguments if graph.newest_compile else None
        build.is_auto_clustered, build.settings = graph.is_auto_clustered, read_settings(build, caller)
        if graph.newest_compile and graph.newest_compile.is_first:  # One search is enough for a graph.
            build.sized_by = graph_facts.sizing_parameters(concrete)
        # Reading memory before every run would slow them all, so this is the growth since the last build.
        build.resident_bytes, self._resident_bytes = self._resident_bytes, resident_bytes()
        build.grown_bytes = self._resident_bytes - build.resident_bytes
        if forward := _GRADIENT.fullmatch(concrete.graph.name):
            # A gradient is compiled because its function was, so it is never blamed in its own right.
            build.parent, build.is_first, build.is_routine = self._newest_compiles.get(forward[1]), True, True
        else:
            self._newest_compiles[concrete.graph.name] = build
        graph.compiled[shapes] = graph.newest_compile = build
        self.publish(build)

    def note_new_function(self, function: Any, caller: FrameType) -> None:
        """Note where a `tf.function` was made. One that Keras makes is credited to its model's compile()."""
        callers = read_callers(caller, self.models)
        if callers.model_call:
            maker = self._compile_sites.get(callers.model_call.model)
        else:
            maker = callers.site and Maker(callers.site, callers.library_call)
            target, owner = functions.unwrap(function.python_function)
            # A library's own compile() discards the functions that the library made for the model.
            if callers.library and (model := self.models.known(owner)) in self._just_compiled:
                self._just_compiled.remove(model)
                maker = self._compile_sites[model]
            self._wrapping_calls.put(function, making.wrapping_calls(target, caller))
        if maker:
            self._makers.put(function, maker)

    def note_keras_compile(self, caller: FrameType) -> None:
        """Note where a Keras model is being compiled."""
        callers = read_callers(caller, self.models)
        if callers.compiling and callers.site:
            self._compile_sites[callers.compiling] = Maker(callers.site, callers.library_call)
            self._just_compiled.add(callers.compiling)

    def record_warning(self, message: str, caller: FrameType) -> None:
        """Record a retracing warning, with the newest trace of the function that it is about."""
        state = self._states.get(self._tf_function(list(dispatch_frames(caller))))
        self.publish(RetracingWarning(message, state.newest if state else None))

    def graph_of(self, concrete: Any, caller: FrameType) -> GraphState:
        """Return the state of a running graph, even one that was traced before recording began."""
        if graph := self.graphs.get(concrete):
            return graph
        graph = self.graphs.put(concrete, GraphState(None, [0, -1, 0, 0, 0]))
        with contextlib.suppress(Exception):
            if (owner := self._tf_function(list(dispatch_frames(caller)))) is not None:
                graph.function = self._state_of(owner, read_callers(caller, self.models), caller).function
        return graph

    def trace_of(self, concrete: Any) -> Build | None:
        """Return the trace that made a graph or, for None, the trace in progress."""
        if concrete is None:
            return self.open_trace
        graph = self.graphs.get(concrete)
        return graph.trace if graph else None

    def record_copied_array(
        self, size: int, description: str, caller: FrameType, *, was_refused: bool = False
    ) -> None:
        """Record that the trace in progress has made a constant of a sizeable array."""
        if trace := self.open_trace:
            callers = read_callers(caller, self.models)
            self.publish(
                CopiedArray(trace.index, callers.site, callers.library, description, size, was_refused)
            )

    def publish(self, event: Event) -> None:
        """Send an event to every open recording."""
        for sink in self.sinks:
            sink.add(event)

    def _begin_trace(self, lookup: FrameType) -> tuple[Build, _FunctionState, Any]:
        """Return a new trace's build, its function's state, and the Python function. Never store the last."""
        callers = Callers()
        try:
            callers = read_callers(lookup, self.models)
            build, state, target = self._read_trace(lookup, callers)
        except Exception:
            # The program must go on, and the trace must still count. It will be reported as unknown.
            build = self._new_build(_UNREADABLE, callers, None, False)
            state, target = _FunctionState(_UNREADABLE), None
        build.parent = build.parent or self.open_trace
        if recursion := [trace for trace in self._thread.open if trace.function is build.function]:
            build.is_first, build.previous = False, recursion[-1].arguments
        if replica := _replica():  # Each device needs its own graph of whatever the first replica traced.
            build.replica, build.is_routine, build.parent = replica, True, build.parent or state.newest
        return build, state, target

    def _read_trace(self, lookup: FrameType, callers: Callers) -> tuple[Build, _FunctionState, Any]:
        """Do the work of `_begin_trace` by reading the local variables of TensorFlow's cache lookup."""
        scope = lookup.f_locals
        tracer = scope.get("tracing_options") or scope["self"]
        name = getattr(tracer, "name", None) or tracer._name
        if name in _INITIALISERS:
            function = Function(name, (None, name), Origin.LIBRARY)
            build = self._new_build(function, callers, None, True)
            build.parent, build.is_routine = self._thread.finished, True
            return build, _FunctionState(function), None

        owner = self._tf_function(list(dispatch_frames(lookup))) or tracer
        state = self._state_of(owner, callers, lookup)
        key = next(scope[name] for name in KEY_NAMES if name in scope)
        arguments = self._read_key(getattr(key, "function_type", key), state.function)
        is_first = not (state.newest or functions.has_traced(owner))
        build = self._new_build(state.function, callers, arguments, is_first)
        build.settings = read_settings(build, lookup)
        if state.newest:
            build.previous = state.newest.arguments
            created_variables = getattr(owner, "_created_variables", None)
            is_second = state.traces == 1 and state.newest.is_first
            # After a first trace that creates variables, TensorFlow always traces the same call again.
            if created_variables and is_second and arguments == build.previous:
                build.parent, build.is_routine = state.newest, True
        elif not build.is_first:
            build.previous = self._read_key(functions.newest_key(owner), state.function)
        return build, state, functions.unwrap(owner.python_function)[0]

    def _new_build(
        self, function: Function, callers: Callers, arguments: Argument | None, is_first: bool
    ) -> Build:
        self.newest_index = index = next(self._indices)
        made_at = function.maker.site if function.maker else None
        site = callers.site or function.source or main_thread_site() or made_at
        return Build(
            function,
            index,
            site,
            callers.model_call,
            arguments,
            is_first,
            is_routine=callers.in_routine,
            library=callers.library,
            started=time.time(),
        )

    def _tf_function(self, frames: Sequence[FrameType]) -> Any:
        """Return the innermost `tf.function` whose method is running in these frames."""
        selves = (frame.f_locals.get("self") for frame in frames if "self" in frame.f_code.co_varnames)
        return next((owner for owner in selves if isinstance(owner, self._internals.function)), None)

    def _state_of(self, owner: Any, callers: Callers, frame: FrameType) -> _FunctionState:
        """Return the state of a `tf.function`, and describe the function if it is new."""
        if state := self._states.get(owner):
            return state
        function = functions.describe_function(owner, callers, self._reader, self._makers.get(owner))
        if function.origin in (Origin.USER, Origin.LIBRARY) and (calls := self._wrapping_calls.get(owner)):
            requester = making.requesting_call(calls, frame)
            held = making.held_by(*functions.unwrap(owner.python_function), requester, self._objects)
            is_through_helper = requester is not calls[0] and calls[0].site is not None
            function = replace(function, held=held, asked_at=requester.site if is_through_helper else None)
        return self._states.put(owner, _FunctionState(function))

    def _read_key(self, function_type: Any, function: Function) -> Argument | None:
        try:
            return self._reader.from_key(function_type, function)
        except Exception:  # A user's own container or trace type can raise anything.
            return None

    def _call_arguments(self, frames: Sequence[FrameType], function: Function) -> Argument | None:
        """Describe the arguments of the call in progress, since a relaxed cache key lacks their shapes."""
        for frame in frames:
            if frame.f_code.co_name in ("_call", "_call_impl"):
                scope = frame.f_locals
                with contextlib.suppress(Exception):
                    return self._reader.from_call(
                        scope["args"], scope.get("kwds") or scope.get("kwargs", {}), function
                    )
        return None


def _replica() -> int | None:
    """Return the number of the tf.distribute replica that runs in this thread, or None."""
    thread = threading.current_thread()
    return vars(thread)["replica_id"] if type(thread).__name__ == "_MirroredReplicaThread" else None
