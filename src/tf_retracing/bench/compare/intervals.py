"""Computes Student's t confidence intervals for a difference of means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, variance
from typing import NamedTuple

MIN_SAMPLES = 3  # An interval needs at least this many samples.


class Interval(NamedTuple):
    """An estimate with its confidence interval."""

    low: float
    estimate: float
    high: float

    def holds(self, value: float) -> bool:
        """Return whether a value lies inside the interval."""
        return self.low <= value <= self.high

    def as_factors(self) -> "Interval":
        """Convert an interval of logarithms to one of ratios."""
        return Interval(*map(math.exp, self))


@dataclass(frozen=True)
class Difference:
    """The mean of the samples after a change, minus the mean of those before it."""

    mean: float
    variance: float  # The variance of a single sample's difference, not of the mean.
    samples: int
    # An allowance for bias that all the samples share, which widens every interval.
    bias_allowance: float = 0

    @classmethod
    def of(cls, before: Sequence[float], after: Sequence[float], *, paired: bool) -> "Difference":
        """Return the difference between two sides' samples. `paired` matches them up by index."""
        # Without pairs, the smaller sample count gives a lower bound on Welch's degrees of freedom.
        samples = min(len(before), len(after))
        if not paired:
            return cls(fmean(after) - fmean(before), variance(before) + variance(after), samples)
        changes = [new - old for old, new in zip(before, after, strict=False)]
        return cls(fmean(changes), variance(changes), samples)

    @classmethod
    def of_logarithms(cls, before: Sequence[float], after: Sequence[float], *, paired: bool) -> "Difference":
        """Return the difference between the samples' logarithms, which is the logarithm of their ratio."""
        old, new = ([math.log(max(sample, 1e-9)) for sample in side] for side in (before, after))
        return cls.of(old, new, paired=paired)

    def interval(self, tail: float) -> Interval:
        """Return an interval that stays valid when sampling stops at a verdict, or else doubles its samples.

        The chance that the truth lies beyond one end, at any of those looks, is at most `tail`.
        """
        # This is alpha spending. The looks get 1/5, 1/5, 1/5, 1/5, 1/10, 1/20 and so on, which add up to one.
        doublings = (self.samples // MIN_SAMPLES).bit_length() - 1
        return self.interval_at_one_look(tail / 5 / 2 ** max(doublings - 3, 0))

    def interval_at_one_look(self, tail: float) -> Interval:
        """Return the ordinary interval, which is valid if the result didn't decide when sampling stopped."""
        error = math.sqrt(self.variance / self.samples)
        margin = t_quantile(tail, self.samples - 1) * error + self.bias_allowance
        return Interval(self.mean - margin, self.mean, self.mean + margin)


@cache
def t_quantile(tail: float, freedom: int) -> float:
    """Return the value of Student's t that has `tail` of the probability above it, by bisection."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_probability(angle, freedom) < 1 - 2 * tail else (low, angle)
    return math.sqrt(freedom) * math.tan(angle)


def _central_probability(angle: float, freedom: int) -> float:
    """Return P(|T| < sqrt(freedom) * tan(angle)), a finite series for whole degrees of freedom."""
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
