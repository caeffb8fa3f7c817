"""The rule that picks each case's recommended fix. docs/method.md states it."""

import math

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import TAIL, CaseResult

NEAR_THE_FASTEST = 1.25  # A simpler fix is preferred while it takes at most this multiple of the best time.
A_TIE = 1.05  # Dropping tf.function is preferred while it takes at most this multiple of the best time.


def contenders(case: CaseInfo) -> list[VariantInfo]:
    """Return the fixes and baselines in the module's order, which puts the simplest fix first."""
    return [variant for variant in case.variants if variant.role in ("fix", "baseline")]


def leading_variants(case: CaseInfo) -> list[VariantInfo]:
    """Return the first bad variant, the recommended fix and a baseline."""
    baseline = [variant for variant in case.variants if variant.role == "baseline"][:1]
    return [case.first_bad, case.recommended, *baseline]


def deserving(case: CaseInfo, small: CaseResult, real: CaseResult | None) -> VariantInfo:
    """Return the variant that the results say should be recommended."""

    def is_right(variant: VariantInfo) -> bool:
        return all(result.cell(variant.name, Metric.CORRECT).value for result in (small, real) if result)

    right = [variant for variant in contenders(case) if is_right(variant)]
    if real is None:
        return right[0]
    times = {variant: real.cell(variant.name, Metric.COLD) for variant in right}
    fastest = min(right, key=lambda variant: times[variant].value or math.inf)
    # The fastest was picked from several, so the chance of error is shared among them.
    tail = TAIL / max(len(right) - 1, 1)
    ratios = {variant: _ratio(real, variant.name, fastest.name, tail) for variant in right}
    for variant in right:
        if (variant.role == "baseline" or variant.name == "eager") and ratios[variant].estimate <= A_TIE:
            return variant  # Dropping tf.function wins.
    gaining = [variant for variant in right if (real.speed_up(case, variant.name) or 1) >= 1]
    return next((variant for variant in gaining if ratios[variant].low <= NEAR_THE_FASTEST), fastest)


def _ratio(result: CaseResult, variant: str, other: str, tail: float) -> Interval:
    """Return the ratio of two cold times. Without pairs, both ends are the ratio of the medians."""
    if paired := result.paired_ratio(variant, other, Metric.COLD, tail):
        return paired
    above, below = (result.cell(name, Metric.COLD).value for name in (variant, other))
    assert above
    assert below
    return Interval(*[above / below] * 3)
