"""The rule that picks each case's recommended fix. docs/method.md states it."""

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult

NEAR_THE_FASTEST = 1.25


def contenders(case: CaseInfo) -> list[VariantInfo]:
    """The fixes, simplest first as the module lists them, and the baselines."""
    return [variant for variant in case.variants if variant.role in ("fix", "baseline")]


def leading_variants(case: CaseInfo) -> list[VariantInfo]:
    """The first bad variant, the recommended fix and a baseline."""
    baseline = [variant for variant in case.variants if variant.role == "baseline"][:1]
    return [case.first_bad, case.recommended, *baseline]


def deserving(case: CaseInfo, small: CaseResult, real: CaseResult | None) -> VariantInfo:
    """The variant that should carry the badge."""

    def is_right(variant: VariantInfo) -> bool:
        return all(result.cell(variant.name, Metric.CORRECT).value for result in (small, real) if result)

    right = [variant for variant in contenders(case) if is_right(variant)]
    if real is None:
        return right[0]
    times = {v: time for v in case.variants if is_right(v) and (time := real.cell(v.name, Metric.COLD).value)}
    fastest = min(right, key=times.__getitem__)
    if fastest.role == "baseline" or fastest.name == "eager":  # Dropping tf.function wins.
        return fastest
    limit = min(times[case.first_bad], NEAR_THE_FASTEST * min(times.values()))
    return next((variant for variant in right if times[variant] <= limit), fastest)
