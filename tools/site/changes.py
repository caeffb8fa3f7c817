"""Formats a change as a signed percentage."""

import math

from tf_retracing.bench.compare.intervals import Interval


def percent_change(factor: float) -> str:
    """Format a factor such as 1.2 as "+20%"."""
    return f"{_signed(round(100 * (factor - 1)))}%"


def change_within(factors: Interval) -> str:
    """Format a change with its confidence interval, such as "+20% (+15 to +26)"."""
    low, _, high = (100 * (end - 1) for end in factors)
    return f"{percent_change(factors.estimate)} ({_signed(math.floor(low))} to {_signed(math.ceil(high))})"


def _signed(value: int) -> str:
    return f"{value:+d}".replace("-", "\N{MINUS SIGN}") if value else "0"
