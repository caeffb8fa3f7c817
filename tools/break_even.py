"""Works out after how many calls the bad variant's costly graph has repaid the time spent building it."""

import math
from statistics import fmean
from typing import NamedTuple

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.intervals import MIN_SAMPLES, Difference, Interval
from tf_retracing.bench.metrics import Metric, Timing
from tf_retracing.bench.results import TAIL, CaseResult
from tools.recommendation import contenders


class Trade(NamedTuple):
    """The seconds that a variant saves at the start and adds to each call, against the bad variant."""

    saving: Interval
    cost: Interval
    bad_start: float
    bad_call: float

    @property
    def flip(self) -> Interval | None:
        """Return the number of calls at which both have taken equally long, or None if nothing is saved.

        If the samples show no cost for each call, the estimate is infinite, and the low end is the earliest
        flip that the samples allow.
        """
        if self.saving.low <= 0:
            return None
        earliest = self.saving.low / self.cost.high if self.cost.high > 0 else math.inf
        if self.cost.low <= 0:
            return Interval(earliest, math.inf, math.inf)
        return Interval(earliest, self.saving.estimate / self.cost.estimate, self.saving.high / self.cost.low)

    def speed_up(self, calls: float) -> float:
        """Return the speed-up of a job that makes so many calls."""
        bad_total = self.bad_start + calls * self.bad_call
        return bad_total / (bad_total - self.saving.estimate + calls * self.cost.estimate)


def trades(case: CaseInfo, result: CaseResult) -> dict[str, Trade]:
    """Return the trade of each fix and baseline that has enough paired samples for an interval."""

    def samples(variant: str) -> tuple[list[float], list[float]]:
        """Return the seconds of a variant's start, and of one of its calls, in each sample."""
        cold, steady = (result.cell(variant, metric).samples for metric in (Metric.COLD, Metric.STEADY))
        # An eager variant has almost no start, so noise can put the difference below zero.
        starts = [max(first - later, 0) for first, later in zip(cold, steady, strict=False)]
        return starts, [later / case.calls_of(result.workload) for later in steady]

    def excess(lesser: list[float], greater: list[float]) -> Interval:
        return Difference.of(lesser, greater, paired=True).interval_at_one_look(TAIL)

    found = {}
    bad_starts, bad_calls = samples(case.first_bad.name)
    for variant in contenders(case):
        starts, calls = samples(variant.name)
        has_pairs = result.timing == Timing.PAIRED and min(len(starts), len(bad_starts)) >= MIN_SAMPLES
        if has_pairs and not result.is_wrong(variant.name):
            saving, cost = excess(starts, bad_starts), excess(bad_calls, calls)
            found[variant.name] = Trade(saving, cost, fmean(bad_starts), fmean(bad_calls))
    return found
