"""Builds and parses benchmark names, such as cases.batch_shapes_sweep.track_cold_s.

Stored results depend on these names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import SAMPLED, Metric
from tf_retracing.case import Workload

MODULES: dict[Workload, str] = {"small": "cases", "real": "real"}
DEFAULT_SIZE, SMALLER_SIZES, LARGER_SIZES = "", "_sweep", "_full_sweep"  # The suffixes of class names.
_METRICS = {str(metric): metric for metric in Metric}
_NAME = re.compile(rf"(?:\w+\.)*(\w+)\.(\w+?)({SMALLER_SIZES}|{LARGER_SIZES})?\.track_({'|'.join(_METRICS)})")


@dataclass(frozen=True)
class Benchmark:
    """The parts of a benchmark's name."""

    workload: Workload
    case: str
    is_sweep: bool
    metric: Metric


def parse(name: str) -> Benchmark | None:
    """Split a benchmark's name into its parts. Return None if the benchmark belongs to no case."""
    parts = _NAME.fullmatch(name)
    if parts is None:
        return None
    workload: Workload = "real" if parts[1] == MODULES["real"] else "small"  # A team names its own module.
    return Benchmark(workload, parts[2], bool(parts[3]), _METRICS[parts[4]])


def timed_metrics(case: CaseInfo, workload: Workload, suffix: str) -> list[Metric]:
    """Return the sampled metrics of a class. Steady time costs more passes, so slow classes omit it."""
    has_steady = case.has_steady_time(workload) and (
        suffix == DEFAULT_SIZE or case.headline_metric(workload) == Metric.STEADY
    )
    return [metric for metric in SAMPLED if has_steady or metric != Metric.STEADY]


def pattern(
    case: str,
    metrics: Iterable[Metric],
    workload: Workload = "small",
    sizes: Iterable[str] = (DEFAULT_SIZE,),
    variants: Iterable[str] = (r"\w+",),
) -> str:
    """Return a pattern for asv's --bench, which searches each benchmark's name followed by its parameters."""
    suffixes, tracks = "|".join(sizes), "|".join(metrics)
    return rf"^{MODULES[workload]}\.{case}({suffixes})\.track_({tracks})\('({'|'.join(variants)})'"
