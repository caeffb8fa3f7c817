"""Opens and closes recordings. TensorFlow is hooked while at least one is open."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from tf_retracing.recorder.graphs import warm_graphs
from tf_retracing.recorder.hooks import install_hooks
from tf_retracing.recorder.internals import UnsupportedTensorFlowError, find_internals
from tf_retracing.recorder.patching import replaced
from tf_retracing.recorder.startup.after_import import AfterImport, ImportTimer
from tf_retracing.recorder.tracker import Sink, Tracker
from tf_retracing.recorder.workers import WorkerWatch
from tf_retracing.recorder.xla_meter import find_xla_meter
from tf_retracing.recording import RUNS, Recording, Unseen, XlaTotal
from tf_retracing.versions import require_tensorflow

_lock = threading.RLock()
_hooked: tuple[Tracker, contextlib.ExitStack] | None = None


@contextlib.contextmanager
def watch_builds() -> Iterator[Recording]:
    """Record the traces and XLA compilations of every thread. Doesn't import TensorFlow.

    Recordings may nest or overlap.
    """
    if "tensorflow" not in sys.modules:
        require_tensorflow()
    recording = Recording()
    failures: list[UnsupportedTensorFlowError] = []
    workers, imports, start = WorkerWatch(), ImportTimer(), time.perf_counter()
    with contextlib.ExitStack() as stack:

        def attach() -> None:
            try:
                stack.enter_context(_in_memory(recording, imports))
            except UnsupportedTensorFlowError as error:
                failures.append(error)
                raise

        stack.callback(imports.retire)
        stack.callback(AfterImport("tensorflow", attach).retire)
        try:
            yield recording
        finally:
            recording.seconds, recording.ended = time.perf_counter() - start, time.time()
            if workers.saw_any():
                recording.add(
                    Unseen("Child processes weren't recorded. `tf-retracing explain` records them.")
                )
            if failures:  # Nothing was recorded, and the program may have caught the error around its import.
                raise failures[0]
            recording.is_complete = True


@contextlib.contextmanager
def _in_memory(recording: Recording, imports: ImportTimer) -> Iterator[None]:
    """Fill a block's recording, once TensorFlow is imported."""
    with attached(recording) as tracker:
        recording.saw_tensorflow = True
        imports.report_to(tracker.stopwatch.imported)
        tracker.stopwatch.sample_all()
        graphs = tracker.graphs.by_id
        runs_before = {graph: graph.counters[RUNS] for graph in list(graphs.values())}
        try:
            yield
        finally:
            tracker.stopwatch.sample_all()
            recording.warm_graphs = warm_graphs(list(graphs.values()), runs_before)
            recording.builds.sort(key=lambda build: build.index)


@contextlib.contextmanager
def attached(sink: Sink) -> Iterator[Tracker]:
    """Send the events of the imported TensorFlow to a sink."""
    global _hooked
    with _lock:
        internals = find_internals()
        meter = find_xla_meter()
        if _hooked is None:
            tracker = Tracker(internals)
            _hooked = tracker, install_hooks(internals, tracker, meter)
        tracker, hooks = _hooked
        tracker.sinks += (sink,)
    before = meter.compiles.value if meter else 0
    try:
        yield tracker
    finally:
        with _lock:
            tracker.sinks = tuple(other for other in tracker.sinks if other is not sink)
            if not tracker.sinks:
                hooks.close()
                _hooked = None
        if meter and meter.compiles.value > before:
            sink.add(XlaTotal(meter.compiles.value - before))


@contextlib.contextmanager
def unrecorded() -> Iterator[None]:
    """Hide a block's events from every recording, for traces that aren't the program's own."""
    assert _hooked
    with _lock, replaced(_hooked[0], "sinks", ()):
        yield
