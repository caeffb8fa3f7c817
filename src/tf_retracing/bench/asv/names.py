"""The names of benchmarks, such as cases.batch_shapes_sweep.track_cold_s. Stored results depend on them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import SAMPLED, Metric
from tf_retracing.case import Workload

MODULES: dict[Workload, str] = {"small": "cases", "real": "real"}
DEFAULT_SIZE, SMALLER_SIZES, LARGER_SIZES = "", "_sweep", "_full_sweep"  # The ends of class names.
_METRICS = {str(metric): metric for metric in Metric}
_NAME = re.compile(rf"(?:\w+\.)*(\w+)\.(\w+?)({SMALLER_SIZES}|{LARGER_SIZES})?\.track_({'|'.join(_METRICS)})")


@dataclass(frozen=True)
class Benchmark:
    workload: Workload
    case: str
    is_sweep: bool
    metric: Metric


def parse(name: str) -> Benchmark | None:
    """None for a benchmark that belongs to no case."""
    parts = _NAME.fullmatch(name)
    if parts is None:
        return None
    workload: Workload = "real" if parts[1] == MODULES["real"] else "small"  # A team names its own module.
    return Benchmark(workload, parts[2], bool(parts[3]), _METRICS[parts[4]])


def of_class(case: str, workload: Workload, end: str) -> str:
    return f"{MODULES[workload]}.{case}{end}"


def of_benchmark(class_name: str, metric: Metric) -> str:
    return f"{class_name}.track_{metric}"


def timed_metrics(case: CaseInfo, workload: Workload, end: str) -> list[Metric]:
    """Those that a class has. Steady time costs a second pass, so the slow classes go without."""
    has_steady = case.has_steady_time(workload) and (
        end == DEFAULT_SIZE or case.headline_metric(workload) == Metric.STEADY
    )
    return [metric for metric in SAMPLED if has_steady or metric != Metric.STEADY]


def pattern(
    case: str,
    metrics: Iterable[Metric],
    workload: Workload = "small",
    sizes: Iterable[str] = (DEFAULT_SIZE,),
) -> str:
    """For asv's --bench, which searches a benchmark's name followed by its parameters."""
    ends, tracks = "|".join(sizes), "|".join(metrics)
    return rf"^{MODULES[workload]}\.{case}({ends})\.track_({tracks})\("
