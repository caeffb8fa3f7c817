"""Judges a time or a memory figure from the samples of two sides. docs/method.md states the rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

from tf_retracing.bench.compare.intervals import Difference, Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import Cell

FALSE_ALARM_RATE = 0.01  # For a whole comparison, however many rows it has.
CONFIDENCE = 0.95  # Of one row's "unchanged".
DRIFT = 1.5  # Between separate runs, a shared machine's speed changes by up to this factor.
SMALLEST_COLD_CHANGE = 0.001  # A new process's first page faults cost about as much.
SMALLEST_MEMORY_CHANGE = 10e6
MEMORY_OFFSET = 50e6  # Memory growth can be near zero, where a ratio means nothing.
_FORESEEN_SAMPLES = (4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200)
Verdict = Literal["regression", "improvement", "inconclusive", "not worse", "unchanged"]


class Judged(NamedTuple):
    verdict: Verdict
    ratio: Interval  # The interval that the verdict rests on.
    samples_needed: int | None  # To settle it, if they go on as they began. None if no number is in reach.
    extra_bytes: Interval | None  # The same interval as a difference, for memory.


@dataclass(frozen=True)
class Standard:
    threshold: float
    rows: int  # How many of the comparison's rows could raise a false alarm.


def judge_samples(metric: Metric, was: Cell, now: Cell, standard: Standard, *, same_run: bool) -> Judged:
    before = fmean(was.samples)
    as_ratio: Callable[[float], float]
    if metric == Metric.MEMORY:
        change = Difference.of(was.samples, now.samples, paired=same_run)
        tolerance = max(standard.threshold * before, SMALLEST_MEMORY_CHANGE)

        def as_ratio(extra: float) -> float:
            return max(0, 1 + extra / (MEMORY_OFFSET + max(before, 0)))
    else:
        change = Difference.of_logarithms(was.samples, now.samples, paired=same_run)
        change = change if same_run else replace(change, unseen=math.log(DRIFT))
        floor = SMALLEST_COLD_CHANGE / before if metric == Metric.COLD and before else 0
        tolerance = math.log1p(max(standard.threshold, floor))

        def as_ratio(logarithm: float) -> float:
            return math.exp(min(logarithm, 700))

    def judged_with(samples: int) -> tuple[Verdict, Interval]:
        return _judge(replace(change, samples=samples), tolerance, standard.rows)

    verdict, interval = judged_with(change.samples)
    further = (each for each in _FORESEEN_SAMPLES if each > change.samples and verdict == "inconclusive")
    needed = next((each for each in further if judged_with(each)[0] != "inconclusive"), None)
    return Judged(
        verdict, Interval(*map(as_ratio, interval)), needed, interval if metric == Metric.MEMORY else None
    )


def _judge(change: Difference, tolerance: float, rows: int) -> tuple[Verdict, Interval]:
    """Any one row can fail a comparison, so an alarm needs more evidence the more rows there are."""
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
