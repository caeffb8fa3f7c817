"""The checks and measurements that the hook on graph runs makes. None of them may disturb the program."""

import contextlib
import sys
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import read_callers
from tf_retracing.recorder.captures import KerasSetting
from tf_retracing.recorder.graph_facts import is_auto_clustering, uses_xla
from tf_retracing.recorder.graphs import GraphState
from tf_retracing.recorder.internals import is_eager
from tf_retracing.recorder.memory import resident_bytes
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recording import START_BYTES, START_NANOSECONDS, StaleCapture


def check_reads(tracker: Tracker, graph: GraphState) -> None:
    """Report, once each, the values that have changed since the graph was traced."""
    for read in graph.reads:
        if read.change() is not None:
            _report_changes(tracker, graph)
            break
    if tracker.open_anywhere:
        tracker.reads.called(graph.reads)


def _report_changes(tracker: Tracker, graph: GraphState) -> None:
    for read in list(graph.reads):
        if (current := read.change()) is not None and graph.trace:
            graph.reads[:] = [other for other in graph.reads if other is not read]
            site = read_callers(sys._getframe(), tracker.models).site
            stale = StaleCapture(graph.trace, read.name, read.text, current, read.site, site)
            tracker.publish(stale._replace(is_setting=isinstance(read, KerasSetting)))


def end_pipeline(tracker: Tracker, caller: FrameType) -> None:
    """Stop timing Keras's input pipeline, since a graph is about to run."""
    if is_eager():
        tracker.pipelines.graph_runs(read_callers(caller, tracker.models).model_call)


@contextlib.contextmanager
def first_run(tracker: Tracker, concrete: Any, graph: GraphState) -> Iterator[None]:
    """Measure what it costs to optimise and instantiate a graph."""
    if not is_eager():  # The call only adds an operation to a graph that is being traced.
        yield
        return
    graph.uses_xla = False
    with contextlib.suppress(Exception):
        graph.is_auto_clustered = not uses_xla(concrete) and is_auto_clustering()
        graph.uses_xla = graph.is_auto_clustered or uses_xla(concrete)
    # Optimization runs in the calling thread and kernels run in others, so the thread's clock omits them.
    resident, start = resident_bytes(), time.thread_time_ns()
    yield
    # The time would include XLA's compilation, which is counted separately.
    if not (graph.function and graph.function.jit_compile):
        graph.counters[START_NANOSECONDS] += time.thread_time_ns() - start
    if not graph.uses_xla:
        graph.counters[START_BYTES] += resident_bytes() - resident
