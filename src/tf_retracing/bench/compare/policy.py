"""Defines the verdicts, how large a change must be to count, and which kinds of change fail a comparison."""

from dataclasses import dataclass
from typing import Literal

from tf_retracing.bench.metrics import INSTRUCTIONS, Metric

ChangeVerdict = Literal[
    "regression", "missing", "improvement", "new", "inconclusive", "not compared", "not worse", "unchanged"
]
KINDS = {
    "counts": (Metric.TRACES, Metric.XLA_COMPILES),
    "output": (Metric.CORRECT,),
    "time": (Metric.COLD, Metric.STEADY),
    "memory": (Metric.MEMORY,),
    "instructions": tuple(INSTRUCTIONS),
    "python-calls": (Metric.PYTHON_CALLS,),
}
THRESHOLD = 0.05
FAIL_ON = ("counts", "output", "time", "memory", "instructions")
INCONCLUSIVE = "inconclusive"  # `--fail-on` takes this word as well as the kinds.


@dataclass(frozen=True)
class Policy:
    """The choices that `--threshold` and `--fail-on` make."""

    threshold: float = THRESHOLD
    fail_on: tuple[str, ...] = FAIL_ON
    fails_if_inconclusive: bool = False

    def fails_on(self, metric: Metric) -> bool:
        """Return whether a regression in this metric fails the comparison."""
        return any(metric in KINDS[kind] for kind in self.fail_on)
