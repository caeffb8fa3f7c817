"""The largest changes in time from one TensorFlow version to the next, and whether a rerun confirms them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.judge import Change, compare
from tf_retracing.bench.metrics import Metric, Unit
from tf_retracing.bench.results import CaseResult, current_results

MOST_TIME_CHANGES = 10
Step = tuple[CaseInfo, CaseResult, CaseResult]  # A case on one version and on the next.


@dataclass(frozen=True)
class TimeChange:
    case: CaseInfo
    variant: str
    metric: Metric
    old: CaseResult
    new: CaseResult
    factor: float  # The later median over the earlier.

    @property
    def magnitude(self) -> float:
        return max(self.factor, 1 / self.factor)

    def judged_in(self, rerun: Iterable[CaseResult]) -> Change | None:
        """The gate's verdict on this one time in other results, if they have it on both versions."""
        found = current_results(rerun, self.case)
        key, cell = self.old.key, (self.variant, self.metric)
        results = [found.get(result.tensorflow, {}).get(result.size) for result in (self.old, self.new)]
        sides = [{key: replace(t, cells={cell: t.cell(*cell)})} for t in results if t and t.cell(*cell).value]
        return compare(*sides)[0] if len(sides) == 2 else None


def largest_time_changes(steps: Iterable[Step]) -> list[TimeChange]:
    """At most one for each step, so that a single cause doesn't fill the list."""
    found = [max(_clear_changes(*step), key=lambda c: c.magnitude, default=None) for step in steps]
    return sorted(filter(None, found), key=lambda change: -change.magnitude)[:MOST_TIME_CHANGES]


def _clear_changes(case: CaseInfo, old: CaseResult, new: CaseResult) -> Iterator[TimeChange]:
    """Comparable times whose samples don't overlap."""
    key = old.key
    for change in compare({key: old}, {key: new}):
        if change.ratio and change.metric.unit is Unit.SECONDS:
            was, now = (result.cell(change.variant, change.metric).samples for result in (old, new))
            if max(was) < min(now) or max(now) < min(was):
                yield TimeChange(case, change.variant, change.metric, old, new, median(now) / median(was))
