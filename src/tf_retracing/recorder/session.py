"""Open and close recordings. TensorFlow is hooked while at least one is open."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from tf_retracing.recorder.hooks import install_hooks
from tf_retracing.recorder.importing import once_tensorflow_is_imported
from tf_retracing.recorder.internals import UnsupportedTensorFlowError, find_internals
from tf_retracing.recorder.tracker import Tracker
from tf_retracing.recorder.xla_meter import find_xla_meter
from tf_retracing.recording import Recording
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
    start = time.perf_counter()
    with contextlib.ExitStack() as stack:

        def attach() -> None:
            try:
                stack.enter_context(_attached(recording))
            except UnsupportedTensorFlowError as error:
                failures.append(error)
                raise

        stack.enter_context(once_tensorflow_is_imported(attach))
        try:
            yield recording
        finally:
            recording.seconds = time.perf_counter() - start
            if failures:  # The program may have caught it around its import, and nothing was recorded.
                raise failures[0]
            recording.is_complete = True


@contextlib.contextmanager
def _attached(recording: Recording) -> Iterator[None]:
    global _hooked
    with _lock:
        internals = find_internals()
        meter = find_xla_meter()
        if _hooked is None:
            tracker = Tracker(internals)
            _hooked = tracker, install_hooks(internals, tracker, meter)
        tracker, hooks = _hooked
        tracker.recordings += (recording,)
    before = meter.compiles.value if meter else 0
    try:
        yield
    finally:
        with _lock:
            tracker.recordings = tuple(each for each in tracker.recordings if each is not recording)
            if not tracker.recordings:
                hooks.close()
                _hooked = None
        recording.builds.sort(key=lambda build: build.index)
        seen = sum(build.xla_compiles for build in recording.builds)
        recording.xla_compiles = meter.compiles.value - before if meter else seen
