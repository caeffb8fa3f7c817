"""Student's t intervals for a difference of means, with no dependency on SciPy."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance
from typing import NamedTuple


class Interval(NamedTuple):
    low: float
    estimate: float
    high: float


def difference(before: Sequence[float], after: Sequence[float], *, paired: bool, tail: float) -> Interval:
    """The mean of `after` less that of `before`, leaving `tail` of the probability beyond each end."""
    estimate = fmean(after) - fmean(before)
    if paired:
        changes = [new - old for old, new in zip(before, after, strict=True)]
        squared_error = variance(changes) / len(changes)
    else:
        squared_error = variance(before) / len(before) + variance(after) / len(after)
    # Unpaired, this is the cautious lower bound on Welch's degrees of freedom.
    margin = t_quantile(tail, min(len(before), len(after)) - 1) * math.sqrt(squared_error)
    return Interval(estimate - margin, estimate, estimate + margin)


@cache
def t_quantile(tail: float, freedom: int) -> float:
    """The t that leaves `tail` of the probability above it."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_probability(angle, freedom) < 1 - 2 * tail else (low, angle)
    return math.sqrt(freedom) * math.tan(angle)


def _central_probability(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) * tan(angle)), which is a finite series for whole degrees of freedom."""
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
