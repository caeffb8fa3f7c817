"""Works out what changed in a case between two TensorFlow versions, and whether that may be noise."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import NamedTuple

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.intervals import MIN_SAMPLES, Difference, Interval
from tf_retracing.bench.compare.samples import CONFIDENCE, SMALLEST_MEMORY_CHANGE
from tf_retracing.bench.metrics import COUNTS, Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import cell_text

_TAIL = (1 - CONFIDENCE) / 2


class TimeChange(NamedTuple):
    """The factor by which a time changed."""

    factor: float
    interval: Interval | None  # None without enough samples in pairs.

    @property
    def is_noise(self) -> bool:
        """Return whether the samples are consistent with no change."""
        return self.interval is None or self.interval.holds(1)


class MemoryChange(NamedTuple):
    """The number of bytes by which memory grew."""

    bytes: float
    is_noise: bool


def time_change(old: CaseResult, new: CaseResult, variant: str) -> TimeChange | None:
    """Return the change in a variant's cold time, or None if the two times can't be compared."""
    was, now = (result.cell(variant, Metric.COLD) for result in (old, new))
    if not (was.value and now.value) or (old.machine, old.timing) != (new.machine, new.timing):
        return None
    if not _are_pairs(old, new, was, now):
        return TimeChange(now.value / was.value, None)
    return paired_change(was.samples, now.samples)


def paired_change(was: Sequence[float], now: Sequence[float]) -> TimeChange:
    """Return the change between two lists of times that were taken in pairs."""
    return _as_factors(Difference.of_logarithms(was, now, paired=True).interval(_TAIL))


def pooled(changes: Sequence[TimeChange]) -> TimeChange | None:
    """Average several cases' changes. Each is one sample, so the interval covers how the cases differ."""
    logarithms = [math.log(change.factor) for change in changes if change.interval]
    if len(logarithms) < MIN_SAMPLES:
        return None
    mean = Difference(fmean(logarithms), variance(logarithms), len(logarithms))
    return _as_factors(mean.interval_at_one_look(_TAIL))


def memory_change(old: CaseResult, new: CaseResult, variant: str) -> MemoryChange | None:
    """Return the change in a variant's memory, or None if either version lacks a figure."""
    was, now = (result.cell(variant, Metric.MEMORY) for result in (old, new))
    if was.value is None or now.value is None:
        return None
    if not _are_pairs(old, new, was, now):
        return MemoryChange(now.value - was.value, is_noise=True)
    extra = Difference.of(was.samples, now.samples, paired=True).interval(_TAIL)
    return MemoryChange(extra.estimate, extra.holds(0) or abs(extra.estimate) < SMALLEST_MEMORY_CHANGE)


def exact_change(old: CaseResult, new: CaseResult, variant: str) -> str:
    """Describe how a variant's counts or output changed, or return nothing if they didn't."""
    was, now = (result.cell(variant, Metric.TRACES).state for result in (old, new))
    if was != now:
        return f"{was} → {now}".replace("measured", "runs") if "not measured" not in (was, now) else ""
    changes = []
    for metric in COUNTS:
        before, after = (cell_text(metric, result.cell(variant, metric)) for result in (old, new))
        if before != after:
            changes.append(f"{metric.heading} {before} → {after}")
    return "; ".join(changes)


def build_cost(case: CaseInfo, result: CaseResult) -> Cell:
    """Return the time of one trace or compile, where the bad variant makes one for each unit of size."""
    cold, steady = (result.cell(case.first_bad.name, metric) for metric in (Metric.COLD, Metric.STEADY))
    return Cell("not measured") if steady.value is None else _for_each_unit(result, cold, less=steady.value)


def hit_cost(case: CaseInfo, result: CaseResult) -> Cell:
    """Return the time of one call that finds its graph in the cache."""
    return _for_each_unit(result, result.cell(case.first_bad.name, Metric.STEADY), less=0)


def _for_each_unit(result: CaseResult, cell: Cell, less: float) -> Cell:
    if cell.value is None:
        return cell
    return Cell.of([(sample - less) / result.size for sample in cell.samples or [cell.value]])


def _are_pairs(old: CaseResult, new: CaseResult, was: Cell, now: Cell) -> bool:
    are_enough = min(len(was.samples), len(now.samples)) >= MIN_SAMPLES
    return are_enough and old.shares_a_run_with(new) and new.timing == Timing.PAIRED


def _as_factors(logarithms: Interval) -> TimeChange:
    factors = logarithms.as_factors()
    return TimeChange(factors.estimate, factors)
