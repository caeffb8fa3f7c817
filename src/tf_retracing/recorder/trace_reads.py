"""Decides which traces to follow for the Python values that they read, since following is slow."""

import contextlib
import platform
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tf_retracing.recorder.captures import AssignmentWatch, Read, Reads, ReadWatch, watcher_works
from tf_retracing.recorder.graph_facts import has_constant_of
from tf_retracing.recording import Build, Event, Kind, Origin, Unseen

FOLLOWED_TRACES = 3  # At most this many traces of the same code are followed.
LARGE_ARRAY_BYTES = 500_000
_MAY_RUN_USERS_CODE = (Origin.USER, Origin.LIBRARY, Origin.KERAS)
_OTHER_TRACER = Unseen("Stale captures weren't looked for, since a debugger or coverage was on.")


class _ThreadWatch(threading.local):
    def __init__(self) -> None:
        self.watch = ReadWatch()


class TraceReads:
    """Collects the Python values that each trace reads, so that stale captures can be found."""

    def __init__(self, publish: Callable[[Event], None]) -> None:
        self._publish = publish
        self._followed: Counter[object] = Counter()
        self._thread = _ThreadWatch()
        self._assignments = AssignmentWatch()

    @contextlib.contextmanager
    def of_trace(self, build: Build, target: Any, known: dict[object, Sequence[Read]]) -> Iterator[Reads]:
        """Collect the reads of the trace inside the block.

        `known` holds the reads of the function's earlier traces, keyed by their non-tensor arguments.
        """
        watch = self._thread.watch
        python_arguments = _python_arguments(build)
        is_followed = False
        with contextlib.ExitStack() as stack:
            reads = stack.enter_context(watch.collecting())
            if watch.is_following:
                watch.remember(target)
                # Keras traces a step again once it has made the optimizer's variables.
                is_followed = build.function.origin is Origin.KERAS
                if is_followed and build.is_routine and python_arguments in known:
                    watch.include(filter(None, (read.again() for read in known[python_arguments])))
                    stack.enter_context(watch.paused())
            elif python_arguments in known:  # Only tensors differ, so the trace reads what it did before.
                watch.include(filter(None, (read.again() for read in known[python_arguments])))
            elif is_followed := self._should_follow(build):
                stack.callback(self._report_gaps, watch, build)
                stack.enter_context(watch.following())
                watch.remember(target)
            yield reads
        if is_followed:
            known[python_arguments] = reads.with_settings()
        self._assignments.watch(reads)

    def close(self) -> None:
        """Remove the hooks on Keras's classes."""
        self._assignments.close()

    def called(self, reads: Reads) -> None:
        """Add a called graph's reads to the open trace, since that graph becomes part of the new one."""
        self._thread.watch.include(reads.with_settings())

    @staticmethod
    def large_array(concrete: Any, reads: Sequence[Read]) -> str | None:
        """Return the name and size of the largest array that was read and is now a constant of the graph."""
        arrays = [(*read.array, read.name) for read in reads if read.array]
        for elements, size, name in sorted(arrays, key=lambda array: -array[1]):
            if size >= LARGE_ARRAY_BYTES and has_constant_of(concrete, elements):
                return f"{name} ({size / 1e6:.1f} MB)"
        return None

    def _should_follow(self, build: Build) -> bool:
        definition = build.function.definition
        if build.is_routine or build.function.origin not in _MAY_RUN_USERS_CODE:
            return False
        self._followed[definition] += 1
        if self._followed[definition] > FOLLOWED_TRACES:
            return False
        if sys.gettrace() is not None:
            self._publish(_OTHER_TRACER)
            return False
        if not watcher_works():
            python = f"Python {platform.python_version()}"
            self._publish(Unseen(f"Stale captures weren't looked for: the self-test failed on {python}."))
            return False
        return True

    def _report_gaps(self, watch: ReadWatch, build: Build) -> None:
        if watch.was_cut_short:
            trace = f"{build.function.name}'s long trace"
            self._publish(Unseen(f"Stale captures weren't looked for in the last part of {trace}."))
        if watch.was_displaced:
            self._publish(_OTHER_TRACER)


def _python_arguments(build: Build) -> object:
    """Return a key that identifies a trace's non-tensor arguments."""
    parameters = build.arguments.children if build.arguments else ()
    # Equal nodes are shared, so their addresses will do.
    return tuple(id(node) for _, node in parameters if node.kind is not Kind.TENSOR)
