"""Judges a time or a memory figure from the samples of two sides. docs/method.md states the rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from tf_retracing.bench.compare.intervals import Difference, Interval
from tf_retracing.bench.compare.policy import ChangeVerdict
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import Cell

FALSE_ALARM_RATE = 0.01  # This holds for a whole comparison, however many rows it has.
CONFIDENCE = 0.95  # The confidence with which one row is called "unchanged".
DRIFT = 1.5  # Between separate runs, a shared machine's speed changes by up to this factor.
SMALLEST_COLD_CHANGE = 0.001  # In seconds. A new process's first page faults cost about as much.
SMALLEST_MEMORY_CHANGE = 10e6
MEMORY_OFFSET = 50e6  # This is added to both sides of a ratio, since growth can be near zero.
_FORESEEN_SAMPLES = (4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200)


class SampleVerdict(NamedTuple):
    """The verdict on one time or memory figure, with its evidence."""

    verdict: ChangeVerdict
    ratio: Interval  # The interval that the verdict rests on.
    # The number of samples that would settle the verdict if the mean and variance held. None if it is
    # settled, or if none of `_FORESEEN_SAMPLES` would do.
    samples_needed: int | None
    extra_bytes: Interval | None  # The same interval as a difference, for memory.


@dataclass(frozen=True)
class Criteria:
    """What a change must exceed to count: the threshold, and the number of rows to correct for."""

    threshold: float
    rows: int  # How many of the comparison's rows could raise a false alarm.


def judge_samples(
    metric: Metric, was: Cell, now: Cell, criteria: Criteria, *, same_run: bool
) -> SampleVerdict:
    """Judge a time by its ratio, or memory by its difference. Samples from the same run are paired."""
    before = fmean(was.samples)
    as_ratio: Callable[[float], float]
    if metric == Metric.MEMORY:
        change = Difference.of(was.samples, now.samples, paired=same_run)
        tolerance = max(criteria.threshold * before, SMALLEST_MEMORY_CHANGE)

        def as_ratio(extra: float) -> float:
            return max(0, 1 + extra / (MEMORY_OFFSET + max(before, 0)))
    else:
        change = Difference.of_logarithms(was.samples, now.samples, paired=same_run)
        change = change if same_run else replace(change, bias_allowance=math.log(DRIFT))
        floor = SMALLEST_COLD_CHANGE / before if metric == Metric.COLD and before else 0
        tolerance = math.log1p(max(criteria.threshold, floor))

        def as_ratio(logarithm: float) -> float:
            return math.exp(min(logarithm, 700))

    def judged_with(samples: int) -> tuple[ChangeVerdict, Interval]:
        return _judge(replace(change, samples=samples), tolerance, criteria.rows)

    verdict, interval = judged_with(change.samples)
    further = (count for count in _FORESEEN_SAMPLES if count > change.samples and verdict == "inconclusive")
    needed = next((count for count in further if judged_with(count)[0] != "inconclusive"), None)
    return SampleVerdict(
        verdict, Interval(*map(as_ratio, interval)), needed, interval if metric == Metric.MEMORY else None
    )


def _judge(change: Difference, tolerance: float, rows: int) -> tuple[ChangeVerdict, Interval]:
    """Return a verdict and the interval that it rests on.

    Any one row can fail a comparison, so the strict interval has a Bonferroni correction for all the rows.
    """
    usual, strict = change.interval((1 - CONFIDENCE) / 2), change.interval(FALSE_ALARM_RATE / max(rows, 1))
    if strict.low > tolerance:
        return "regression", strict
    if -tolerance <= usual.low and usual.high <= tolerance:
        return "unchanged", usual
    if strict.high < -tolerance:
        return "improvement", strict
    if usual.high <= tolerance:
        return "not worse", usual
    return "inconclusive", strict if usual.low > tolerance else usual
