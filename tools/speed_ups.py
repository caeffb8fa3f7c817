"""Rates a fix against the bad variant that it cures, with two times from which the speed-up follows.

A machine's speed drifts, and variants run for different numbers of rounds. The medians of all their samples
can therefore contradict a speed-up, which comes from the rounds that both variants had. So the pages print
the geometric means of those rounds, whose ratio is exactly the speed-up.
"""

from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import ratio, ratio_within
from tools.stories import Story


class SpeedUp(NamedTuple):
    """One variant's time against another's, in the rounds that both had."""

    against: str
    seconds_before: float
    seconds_after: float
    rounds: int
    interval: Interval | None  # None without enough samples in pairs.

    @property
    def factor(self) -> float:
        """Return how many times as fast the variant is."""
        return self.seconds_before / self.seconds_after

    @property
    def text(self) -> str:
        """Format the factor with its confidence interval, or with a warning if it rests on one sample."""
        if self.interval:
            return ratio_within(self.interval)
        return ratio(self.factor) + (" (one sample)" if self.rounds <= 1 else "")


def speed_up(case: CaseInfo, story: Story, result: CaseResult, variant: VariantInfo) -> SpeedUp | None:
    """Rate a variant against the bad variant that the page says it cures, or else against the first one.

    A wrong answer gets no speed-up. Nor is a wrong answer a yardstick, unless the page names it as one.
    """
    if variant.role in ("bad", "trap") or result.is_wrong(variant.name):
        return None
    if variant.name not in story.cures and result.is_wrong(case.first_bad.name):
        return None
    against = story.cures.get(variant.name, case.first_bad.name)
    return compare_times(result, variant.name, against, case.headline_metric(result.workload))


def compare_times(result: CaseResult, variant: str, against: str, metric: Metric) -> SpeedUp | None:
    """Compare two variants' times, or return None if either wasn't timed."""
    own, other = result.cell(variant, metric), result.cell(against, metric)
    rounds = min(own.sample_count, other.sample_count)
    after, before = (typical_time(result, name, metric, rounds).value for name in (variant, against))
    if not (after and before):
        return None
    return SpeedUp(against, before, after, rounds, result.paired_ratio(against, variant, metric))


def typical_time(result: CaseResult, variant: str, metric: Metric, rounds: int | None = None) -> Cell:
    """Return the geometric mean of a variant's first rounds, or the median if they weren't taken in pairs."""
    cell = result.cell(variant, metric)
    samples = cell.samples[:rounds]
    if result.timing != Timing.PAIRED or not samples:
        return cell
    return replace(Cell.of(samples), value=geometric_mean(samples)).split_like(cell.phases)
