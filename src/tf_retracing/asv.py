"""Makes cases into asv benchmarks."""

from pathlib import Path

from tf_retracing.bench.asv.adapter import benchmarks_for
from tf_retracing.case import Workload

__all__ = ["benchmarks"]


def benchmarks(
    *cases: str | Path, workload: Workload = "small", larger_sizes: bool = False, instructions: bool = False
) -> dict[str, type]:
    """Return benchmark classes by name, to pass to `globals().update` in a module of asv's benchmark folder.

    Args:
        cases: Paths of case files, or names of the suite's cases. The default is the whole suite.
        workload: `real` measures each case's real workload. Name that module `real.py`, because `compare`
            tells the workloads apart by the module's name.
        larger_sizes: Whether to add the case's sizes above its default.
        instructions: Whether to count the machine instructions of the small workload, which needs Valgrind.
            Declared baselines aren't counted.
    """
    return benchmarks_for(cases, workload, larger_sizes=larger_sizes, counts_instructions=instructions)
