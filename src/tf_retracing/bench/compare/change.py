"""Holds one row of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.policy import ChangeVerdict, Policy
from tf_retracing.bench.compare.samples import MEMORY_OFFSET
from tf_retracing.bench.metrics import Metric, Unit
from tf_retracing.bench.results import ResultKey
from tf_retracing.case import Workload
from tf_retracing.recording.phases import Phase

BY_CPU_TIME = "judged by CPU time alone, since its waiting is too noisy"
_OFFSETS = {Unit.SECONDS: 1e-9, Unit.BYTES: MEMORY_OFFSET}


@dataclass(frozen=True)
class Change:
    """One row of a comparison: a metric of a variant before and after, with its verdict."""

    case: str
    size: int
    variant: str
    metric: Metric
    before: float | None
    after: float | None
    verdict: ChangeVerdict
    reason: str = ""
    ratio: Interval | None = None
    workload: Workload = "small"
    decides: bool = True  # Whether it counts towards its case's verdict.
    samples_needed: int | None = None
    extra_bytes: Interval | None = None  # The change in bytes, for memory.
    phases: Mapping[Phase, float] = field(default_factory=dict)  # What each phase added to a cold pass.

    @property
    def key(self) -> ResultKey:
        """Return the case, size and workload that the row belongs to."""
        return self.case, self.size, self.workload

    @property
    def factor(self) -> float:
        """Return the ratio of after to before. Both get a small offset, since either may be zero."""
        if self.ratio and self.ratio.estimate:
            return self.ratio.estimate
        offset = _OFFSETS.get(self.metric.unit, 1)
        return (offset + max(self.after or 0, 0)) / (offset + max(self.before or 0, 0))

    @property
    def main_phase(self) -> Phase | None:
        """Return the phase that accounts for the most of the change, if both sides were split into phases."""
        total = sum(self.phases.values())
        return max(self.phases, key=lambda phase: self.phases[phase] / total) if total else None

    def looks_worse(self, policy: Policy) -> bool:
        """Return whether the estimate, ignoring its interval, is worse by more than the threshold."""
        return self.factor > 1 + policy.threshold

    def looks_better(self, policy: Policy) -> bool:
        """Return whether the estimate, ignoring its interval, is better by more than the threshold."""
        return self.factor < 1 / (1 + policy.threshold)

    @property
    def has_both_figures(self) -> bool:
        """Return whether the row has a figure on each side."""
        return self.before is not None and self.after is not None

    @property
    def is_judged(self) -> bool:
        """Return whether the row has a figure on both sides, and the two were compared."""
        return self.has_both_figures and self.verdict != "not compared"

    @property
    def is_open(self) -> bool:
        """Return whether the row may hide a regression. A metric that was left out by choice doesn't."""
        is_incomparable = self.verdict == "not compared" and self.has_both_figures
        return self.decides and (self.verdict == "inconclusive" or is_incomparable)
