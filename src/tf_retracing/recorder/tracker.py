"""Turn TensorFlow's cache misses and XLA's compilations into Build events."""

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
from tf_retracing.recorder.additions import Additions
from tf_retracing.recorder.arguments import ArgumentReader
from tf_retracing.recorder.callers import Callers, dispatch_frames, main_thread_site, read_callers
from tf_retracing.recorder.captures import Read, Reads
from tf_retracing.recorder.census import Census
from tf_retracing.recorder.graphs import Graph
from tf_retracing.recorder.internals import KEY_NAMES, Internals
from tf_retracing.recorder.memory import resident_bytes
from tf_retracing.recorder.models import read_settings
from tf_retracing.recorder.numbers import NumberFinder
from tf_retracing.recorder.pipelines import PipelineTimer
from tf_retracing.recorder.stages import StageLinks
from tf_retracing.recorder.stopwatch import Stopwatch
from tf_retracing.recorder.trace_reads import TraceReads
from tf_retracing.recorder.weak_table import Serials, WeakTable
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
    """A recording in memory, or on disk."""

    def add(self, event: Event) -> None: ...

    def amend(self, build: Build) -> None: ...


@dataclass(slots=True)
class _Cache:
    """Notes on a live `tf.function`."""

    function: Function
    newest: Build | None = None
    traces: int = 0
    reads: dict[object, Sequence[Read]] = field(default_factory=dict)  # Kept by TraceReads.
    numbers: NumberFinder = field(default_factory=NumberFinder)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[Build] = []
        self.finished: Build | None = None


class Tracker:
    """Shared by all the open recordings, so that nesting them adds no cost."""

    def __init__(self, internals: Internals) -> None:
        self.sinks: tuple[Sink, ...] = ()
        self.graphs: WeakTable[Graph] = WeakTable()
        self.newest_index = 0
        self.open_anywhere: list[Build] = []  # The traces in progress, in any thread.
        self.censuses: dict[Build, Census] = {}  # Of those traces.
        self.stopwatch = Stopwatch(self.publish, time.time)
        self.models = Serials()
        self.additions = Additions(self.models)
        self.pipelines = PipelineTimer()
        self.reads = TraceReads(self.publish)
        self._internals = internals
        self._indices = itertools.count(1)
        self._caches: WeakTable[_Cache] = WeakTable()
        self._makers: WeakTable[Maker] = WeakTable()
        self._making_steps: WeakTable[list[making.Step]] = WeakTable()
        self._objects = Serials()
        self._compilers: dict[int, Maker] = {}  # By the serial number of the Keras model.
        self._just_compiled: set[int] = set()  # The models that no library has made a function for since.
        self._newest_compiles: dict[str, Build] = {}
        self._variable_sets: dict[frozenset[int], frozenset[int]] = {}
        self._resident_bytes = resident_bytes()  # When the newest build ended.
        self._reader = ArgumentReader()
        self._stages = StageLinks()
        self._thread = _Thread()

    @property
    def open_trace(self) -> Build | None:
        """The innermost trace in progress. tf.distribute continues its caller's in each replica's thread."""
        traces = self._thread.open or (self.open_anywhere if _replica() is not None else ())
        return traces[-1] if traces else None

    @contextlib.contextmanager
    def tracing(self, lookup: FrameType) -> Iterator[list[Any]]:
        """Surround a trace. `lookup` is the frame that missed the cache; put the new graph in the list."""
        build, cache, target = self._begin_trace(lookup)
        made: list[Any] = []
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
            with self.reads.of_trace(build, target, cache.reads) as reads:
                yield made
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
            build.operations = graph_facts.count_operations(made[0])
            build.runs_a_loop = census.has_graph_loop
            build.authors, build.loops = census.finish()
        self._finish_trace(build, cache, target, made[0], reads)

    def _finish_trace(self, build: Build, cache: _Cache, target: Any, concrete: Any, reads: Reads) -> None:
        # A function that creates variables is traced twice. The second graph's runs count for the first.
        is_second = build.is_routine and not build.replica and build.parent is cache.newest
        principal = build.parent if build.parent and is_second else build
        cache.newest = self._thread.finished = principal
        cache.traces += 1
        with contextlib.suppress(Exception):
            variables = graph_facts.captured_variables(concrete)
            principal.variables = self._variable_sets.setdefault(variables, variables)
            principal.architecture = graph_facts.architecture(concrete) if variables else 0
            if not build.function.jit_compile:
                principal.random_streams = graph_facts.seeded_streams(concrete)
            build.large_array = self.reads.large_array(concrete, reads)
            principal.addition = self.additions.behind(principal, concrete)
        with contextlib.suppress(Exception):
            build.number_uses = cache.numbers.uses(concrete, getattr(target, "__code__", None), build)
        self.pipelines.trace_ends(build)
        self.publish(build)
        if principal is not build:
            for sink in self.sinks:
                sink.amend(principal)
        self.graphs.put(concrete, Graph(principal, principal.counters, build.function, reads))

    def compiled(self, caller: FrameType, concrete: Any, shapes: object, count: int, seconds: float) -> None:
        """Note that running a graph set off XLA compilations."""
        graph = self.graph_of(concrete, caller)
        callers = read_callers(caller, self.models)
        function = graph.function = graph.function or functions.describe_graph(concrete)
        is_first = graph.trace is not None and graph.newest_compile is None
        build = self._new_build(
            function, callers, self._passed(list(dispatch_frames(caller)), function), is_first
        )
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

    def made(self, function: Any, caller: FrameType) -> None:
        """Note where a `tf.function` was made. One of Keras's is put down to its model's compile()."""
        callers = read_callers(caller, self.models)
        if callers.model_call:
            maker = self._compilers.get(callers.model_call.model)
        else:
            maker = callers.site and Maker(callers.site, callers.library_call)
            target, owner = functions.unwrap(function.python_function)
            # A library's own compile() discards the functions that the library made for the model.
            if callers.library and (model := self.models.known(owner)) in self._just_compiled:
                self._just_compiled.remove(model)
                maker = self._compilers[model]
            self._making_steps.put(function, making.steps_to(target, caller))
        if maker:
            self._makers.put(function, maker)

    def compiling(self, caller: FrameType) -> None:
        """Note where a Keras model is being compiled."""
        callers = read_callers(caller, self.models)
        if callers.compiling and callers.site:
            self._compilers[callers.compiling] = Maker(callers.site, callers.library_call)
            self._just_compiled.add(callers.compiling)

    def warned(self, message: str, caller: FrameType) -> None:
        cache = self._caches.get(self._tf_function(list(dispatch_frames(caller))))
        self.publish(RetracingWarning(message, cache.newest if cache else None))

    def graph_of(self, concrete: Any, caller: FrameType) -> Graph:
        """The notes on a graph that is being run, which may have been traced before recording began."""
        if graph := self.graphs.get(concrete):
            return graph
        graph = self.graphs.put(concrete, Graph(None, [0, -1, 0, 0, 0]))
        with contextlib.suppress(Exception):
            if (owner := self._tf_function(list(dispatch_frames(caller)))) is not None:
                graph.function = self._cache(owner, read_callers(caller, self.models), caller).function
        return graph

    def trace_of(self, concrete: Any) -> Build | None:
        """Return the trace that made a graph or, for None, the trace in progress."""
        if concrete is None:
            return self.open_trace
        graph = self.graphs.get(concrete)
        return graph.trace if graph else None

    def copied(self, size: int, description: str, caller: FrameType, *, was_refused: bool = False) -> None:
        """Note that the trace in progress has made a constant of a sizeable array."""
        if trace := self.open_trace:
            callers = read_callers(caller, self.models)
            self.publish(
                CopiedArray(trace.index, callers.site, callers.library, description, size, was_refused)
            )

    def publish(self, event: Event) -> None:
        for sink in self.sinks:
            sink.add(event)

    def _begin_trace(self, lookup: FrameType) -> tuple[Build, _Cache, Any]:
        """The build, its function's notes, and the Python function, which must not be stored."""
        callers = Callers()
        try:
            callers = read_callers(lookup, self.models)
            build, cache, target = self._read_trace(lookup, callers)
        except Exception:
            # The program must go on, and the trace must still count. It will be reported as unknown.
            build, cache, target = (
                self._new_build(_UNREADABLE, callers, None, False),
                _Cache(_UNREADABLE),
                None,
            )
        build.parent = build.parent or self.open_trace
        if recursion := [each for each in self._thread.open if each.function is build.function]:
            build.is_first, build.previous = False, recursion[-1].arguments
        if replica := _replica():  # Each device needs its own graph of whatever the first replica traced.
            build.replica, build.is_routine, build.parent = replica, True, build.parent or cache.newest
        return build, cache, target

    def _read_trace(self, lookup: FrameType, callers: Callers) -> tuple[Build, _Cache, Any]:
        scope = lookup.f_locals
        tracer = scope.get("tracing_options") or scope["self"]
        name = getattr(tracer, "name", None) or tracer._name
        if name in _INITIALISERS:
            function = Function(name, (None, name), Origin.LIBRARY)
            build = self._new_build(function, callers, None, True)
            build.parent, build.is_routine = self._thread.finished, True
            return build, _Cache(function), None

        owner = self._tf_function(list(dispatch_frames(lookup))) or tracer
        cache = self._cache(owner, callers, lookup)
        key = next(scope[name] for name in KEY_NAMES if name in scope)
        arguments = self._read_key(getattr(key, "function_type", key), cache.function)
        build = self._new_build(
            cache.function, callers, arguments, not (cache.newest or functions.has_traced(owner))
        )
        build.settings = read_settings(build, lookup)
        if cache.newest:
            build.previous = cache.newest.arguments
            created_variables = getattr(owner, "_created_variables", None)
            if (
                created_variables
                and cache.traces == 1
                and cache.newest.is_first
                and arguments == build.previous
            ):
                build.parent, build.is_routine = cache.newest, True
        elif not build.is_first:
            build.previous = self._read_key(functions.newest_key(owner), cache.function)
        return build, cache, functions.unwrap(owner.python_function)[0]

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
        selves = (frame.f_locals.get("self") for frame in frames if "self" in frame.f_code.co_varnames)
        return next((each for each in selves if isinstance(each, self._internals.function)), None)

    def _cache(self, owner: Any, callers: Callers, frame: FrameType) -> _Cache:
        if cache := self._caches.get(owner):
            return cache
        function = functions.describe_function(owner, callers, self._reader, self._makers.get(owner))
        if function.origin in (Origin.USER, Origin.LIBRARY) and (steps := self._making_steps.get(owner)):
            asking = making.asking_step(steps, frame)
            held = making.held_by(*functions.unwrap(owner.python_function), asking, self._objects)
            is_through_helper = asking is not steps[0] and steps[0].site is not None
            function = replace(function, held=held, asked_at=asking.site if is_through_helper else None)
        return self._caches.put(owner, _Cache(function))

    def _read_key(self, function_type: Any, function: Function) -> Argument | None:
        try:
            return self._reader.from_key(function_type, function)
        except Exception:  # A user's own container or trace type can raise anything.
            return None

    def _passed(self, frames: Sequence[FrameType], function: Function) -> Argument | None:
        """The arguments of the call in progress, whose shapes a relaxed cache key doesn't have."""
        for frame in frames:
            if frame.f_code.co_name in ("_call", "_call_impl"):
                scope = frame.f_locals
                with contextlib.suppress(Exception):
                    return self._reader.from_call(
                        scope["args"], scope.get("kwds") or scope.get("kwargs", {}), function
                    )
        return None


def _replica() -> int | None:
    """The number of the tf.distribute replica whose thread this is."""
    thread = threading.current_thread()
    return vars(thread)["replica_id"] if type(thread).__name__ == "_MirroredReplicaThread" else None
