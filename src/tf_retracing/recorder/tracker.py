"""Turn TensorFlow's cache misses and graph runs into Build events."""

import contextlib
import itertools
import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from tf_retracing.recorder import functions
from tf_retracing.recorder.arguments import ArgumentReader
from tf_retracing.recorder.callers import Callers, dispatch_frames, main_thread_site, read_callers
from tf_retracing.recorder.internals import KEY_NAMES, Internals
from tf_retracing.recorder.weak_table import Serials, WeakTable
from tf_retracing.recording import Argument, Build, Function, Origin, Recording

# TensorFlow traces these to initialise the variables that another trace has just created.
_INITIALISERS = ("initialize_variables", "fn_with_cond")
_GRADIENT = re.compile(r"__backward_(.*)_\d+")
_UNREADABLE = Function("<unknown function>", (), Origin.LIBRARY)


@dataclass(slots=True)
class Graph:
    """Notes on a live concrete function."""

    trace: Build | None  # None if it was traced before recording began.
    function: Function | None = None
    uses_xla: bool | None = None
    compiled: dict[object, Build] = field(default_factory=dict)  # By the shapes of the inputs.
    newest_compile: Build | None = None


@dataclass(slots=True)
class _Cache:
    """Notes on a live `tf.function`."""

    function: Function
    newest: Build | None = None
    traces: int = 0


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[Build] = []
        self.finished: Build | None = None


class Tracker:
    """Shared by all the open recordings, so that nesting them adds no cost."""

    def __init__(self, internals: Internals) -> None:
        self.recordings: tuple[Recording, ...] = ()
        self.graphs: WeakTable[Graph] = WeakTable()
        self.newest_index = 0
        self._internals = internals
        self._indices = itertools.count(1)
        self._caches: WeakTable[_Cache] = WeakTable()
        self._newest_compiles: dict[str, Build] = {}
        self._variable_sets: dict[frozenset[int], frozenset[int]] = {}
        self._models = Serials()
        self._reader = ArgumentReader()
        self._thread = _Thread()

    @contextlib.contextmanager
    def tracing(self, lookup: FrameType) -> Iterator[list[Any]]:
        """Surround a trace. `lookup` is the frame that missed the cache; put the new graph in the list."""
        build, cache = self._begin_trace(lookup)
        made: list[Any] = []
        enclosing = self._thread.open[-1] if self._thread.open else None
        self._thread.open.append(build)
        start = time.perf_counter()
        try:
            yield made
        finally:
            self._thread.open.pop()
        seconds = time.perf_counter() - start
        build.seconds += seconds
        if enclosing:
            enclosing.seconds -= seconds
        # A function that creates variables is traced twice. The second graph's runs count for the first.
        principal = (
            build.parent if build.is_routine and build.parent and build.parent is cache.newest else build
        )
        cache.newest = self._thread.finished = principal
        cache.traces += 1
        with contextlib.suppress(Exception):
            self.graphs.put(made[0], Graph(principal, build.function))
            variables = functions.captured_variables(made[0])
            principal.variables = self._variable_sets.setdefault(variables, variables)
        self._publish(build)

    def compiled(self, caller: FrameType, concrete: Any, shapes: object, count: int, seconds: float) -> None:
        """Note that running a graph set off XLA compilations."""
        graph = self.graph_of(concrete)
        callers = read_callers(caller, self._models)
        frames = list(dispatch_frames(caller))
        if graph.function is None:
            owner = self._tf_function(frames)
            graph.function = (
                functions.describe_graph(concrete) if owner is None else self._cache(owner, callers).function
            )
        is_first = graph.trace is not None and graph.newest_compile is None
        build = self._new_build(graph.function, callers, self._passed(frames, graph.function), is_first)
        build.parent, build.xla_compiles, build.seconds = graph.trace, count, seconds
        build.previous = graph.newest_compile.arguments if graph.newest_compile else None
        if forward := _GRADIENT.fullmatch(concrete.graph.name):
            # A gradient is compiled because its function was, so it is never blamed in its own right.
            build.parent, build.is_first, build.is_routine = self._newest_compiles.get(forward[1]), True, True
        else:
            self._newest_compiles[concrete.graph.name] = build
        graph.compiled[shapes] = graph.newest_compile = build
        self._publish(build)

    def graph_of(self, concrete: Any) -> Graph:
        return self.graphs.get(concrete) or self.graphs.put(concrete, Graph(None))

    def _begin_trace(self, lookup: FrameType) -> tuple[Build, _Cache]:
        callers = Callers()
        try:
            callers = read_callers(lookup, self._models)
            build, cache = self._read_trace(lookup, callers)
        except Exception:
            # The program must go on, and the trace must still count. It will be reported as unknown.
            build, cache = self._new_build(_UNREADABLE, callers, None, False), _Cache(_UNREADABLE)
        if build.parent is None and self._thread.open:
            build.parent = self._thread.open[-1]
        return build, cache

    def _read_trace(self, lookup: FrameType, callers: Callers) -> tuple[Build, _Cache]:
        scope = lookup.f_locals
        tracer = scope.get("tracing_options") or scope["self"]
        name = getattr(tracer, "name", None) or tracer._name
        if name in _INITIALISERS:
            function = Function(name, (None, name), Origin.LIBRARY)
            build = self._new_build(function, callers, None, True)
            build.parent, build.is_routine = self._thread.finished, True
            return build, _Cache(function)

        owner = self._tf_function(list(dispatch_frames(lookup))) or tracer
        cache = self._cache(owner, callers)
        key = next(scope[name] for name in KEY_NAMES if name in scope)
        arguments = self._read_key(getattr(key, "function_type", key), cache.function)
        build = self._new_build(
            cache.function, callers, arguments, not (cache.newest or functions.has_traced(owner))
        )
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
        return build, cache

    def _new_build(
        self, function: Function, callers: Callers, arguments: Argument | None, is_first: bool
    ) -> Build:
        self.newest_index = index = next(self._indices)
        site = callers.site or function.source or main_thread_site()
        return Build(
            function,
            index,
            site,
            callers.model_call,
            arguments,
            is_first,
            is_routine=callers.in_routine,
            library=callers.library,
        )

    def _tf_function(self, frames: Sequence[FrameType]) -> Any:
        selves = (frame.f_locals.get("self") for frame in frames if "self" in frame.f_code.co_varnames)
        return next((each for each in selves if isinstance(each, self._internals.function)), None)

    def _cache(self, owner: Any, callers: Callers) -> _Cache:
        return self._caches.get(owner) or self._caches.put(
            owner, _Cache(functions.describe_function(owner, callers, self._reader))
        )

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

    def _publish(self, build: Build) -> None:
        for recording in self.recordings:
            recording.builds.append(build)
