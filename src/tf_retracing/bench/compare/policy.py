"""How large a change must be to count, and which kinds of change fail a comparison."""

from dataclasses import dataclass

from tf_retracing.bench.metrics import INSTRUCTIONS, Metric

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
    threshold: float = THRESHOLD
    fail_on: tuple[str, ...] = FAIL_ON
    fails_if_inconclusive: bool = False

    def fails_on(self, metric: Metric) -> bool:
        return any(metric in KINDS[kind] for kind in self.fail_on)
