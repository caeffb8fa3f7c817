"""Count the traces, XLA compilations and retracing warnings of a block."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from tf_retracing.recorder.internals import find_internals
from tf_retracing.recorder.xla_meter import find_xla_meter


@dataclass
class WorkCounts:
    """What a block cost, in every thread. Read it after the block."""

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
    """
    internals, meter, counts = find_internals(), find_xla_meter(), WorkCounts()
    create, warn = internals.tracer._create_concrete_function, internals.logging.warning

    def counting_create(*args: Any, **kwargs: Any) -> Any:
        result = create(*args, **kwargs)
        counts.traces += 1
        return result

    def counting_warn(message: Any, *args: Any, **kwargs: Any) -> None:
        if "triggered tf.function retracing" in str(message):
            counts.warning_messages.append(message)
        warn(message, *args, **kwargs)

    before = meter.compiles.value if meter else 0
    with (
        mock.patch.object(internals.tracer, "_create_concrete_function", counting_create),
        mock.patch.object(internals.logging, "warning", counting_warn),
    ):
        try:
            yield counts
        finally:
            counts.xla_compiles = meter.compiles.value - before if meter else 0
