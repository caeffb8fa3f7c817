"""The names of benchmarks, such as cases.batch_shapes_sweep.track_cold_s. Stored results depend on them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tf_retracing.bench.metrics import Metric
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


def pattern(
    case: str,
    metrics: Iterable[Metric],
    workload: Workload = "small",
    sizes: Iterable[str] = (DEFAULT_SIZE,),
    variants: Iterable[str] = (r"\w+",),
) -> str:
    """For asv's --bench, which searches a benchmark's name followed by its parameters."""
    ends, tracks, names = ("|".join(each) for each in (sizes, metrics, variants))
    return rf"^{MODULES[workload]}\.{case}({ends})\.track_({tracks})\('({names})',"
