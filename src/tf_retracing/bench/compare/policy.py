"""How large a change must be to count, and which kinds of change fail a comparison."""

from dataclasses import dataclass

from tf_retracing.bench.metrics import Metric

KINDS = {
    "counts": (Metric.TRACES, Metric.XLA_COMPILES),
    "output": (Metric.CORRECT,),
    "time": (Metric.COLD, Metric.STEADY),
    "memory": (Metric.MEMORY,),
    "python-calls": (Metric.PYTHON_CALLS,),
}
THRESHOLD = 0.05
FAIL_ON = ("counts", "output", "time", "memory")


@dataclass(frozen=True)
class Policy:
    threshold: float = THRESHOLD
    fail_on: tuple[str, ...] = FAIL_ON

    def fails_on(self, metric: Metric) -> bool:
        return any(metric in KINDS[kind] for kind in self.fail_on)
