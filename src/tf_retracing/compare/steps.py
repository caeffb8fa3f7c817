"""The largest changes in time from one TensorFlow version to the next, and whether a rerun confirms them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from tf_retracing.catalog import CaseInfo
from tf_retracing.compare.judge import Change, compare
from tf_retracing.results import Table, current_tables

MOST_TIME_CHANGES = 10
Step = tuple[CaseInfo, Table, Table]  # A case on one version and on the next.


@dataclass(frozen=True)
class TimeChange:
    case: CaseInfo
    variant: str
    metric: str
    old: Table
    new: Table
    factor: float  # The later median over the earlier.

    @property
    def magnitude(self) -> float:
        return max(self.factor, 1 / self.factor)

    def judged_in(self, rerun: Iterable[Table]) -> Change | None:
        """The gate's verdict on this one time in other results, if they have it on both versions."""
        found = current_tables(rerun, self.case)
        key, cell = (self.case.name, self.old.size), (self.variant, self.metric)
        tables = [found.get(table.tensorflow, {}).get(table.size) for table in (self.old, self.new)]
        sides = [{key: replace(t, cells={cell: t.cell(*cell)})} for t in tables if t and t.cell(*cell).value]
        return compare(*sides)[0] if len(sides) == 2 else None


def largest_time_changes(steps: Iterable[Step]) -> list[TimeChange]:
    """At most one for each step, so that a single cause doesn't fill the list."""
    found = [max(_clear_changes(*step), key=lambda c: c.magnitude, default=None) for step in steps]
    return sorted(filter(None, found), key=lambda change: -change.magnitude)[:MOST_TIME_CHANGES]


def _clear_changes(case: CaseInfo, old: Table, new: Table) -> Iterator[TimeChange]:
    """Comparable times whose samples don't overlap."""
    key = old.case, old.size
    for change in compare({key: old}, {key: new}):
        if change.ratio and change.metric.endswith("_s"):
            was, now = (table.cell(change.variant, change.metric).samples for table in (old, new))
            if max(was) < min(now) or max(now) < min(was):
                yield TimeChange(case, change.variant, change.metric, old, new, median(now) / median(was))
