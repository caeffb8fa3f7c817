"""Counts the traces, XLA compilations and retracing warnings of a block."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from tf_retracing.recorder.internals import find_internals
from tf_retracing.recorder.session import watch_builds
from tf_retracing.versions import require_tensorflow


@dataclass
class WorkCounts:
    """The work that a block did, in all threads. Read it after the block."""

    traces: int = 0
    xla_compiles: int = 0
    warning_messages: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> int:
        """How many retracing warnings TensorFlow issued, whatever the log level."""
        return len(self.warning_messages)


@contextlib.contextmanager
def count_work() -> Iterator[WorkCounts]:
    """Count the work of a block. Imports TensorFlow.

    A trace is one graph built for a `tf.function` after a cache miss. That includes nested functions, those
    that Keras, tf.data, pfor and SavedModel make, both traces of a function that creates variables, and the
    function that initialises those variables. It excludes the branches and bodies of control flow, gradient
    graphs, and traces that raise.

    XLA compilations are the runtime's own count on Linux. Elsewhere they are inferred: one for each new set
    of shapes passed to a `jit_compile=True` function that is called from Python.
    """
    require_tensorflow()
    find_internals()
    counts = WorkCounts()
    with contextlib.ExitStack() as stack:
        recording = stack.enter_context(watch_builds())
        try:
            yield counts
        finally:
            stack.close()
            counts.traces, counts.xla_compiles = recording.traces, recording.xla_compiles
            counts.warning_messages = [warning.message for warning in recording.warnings]
