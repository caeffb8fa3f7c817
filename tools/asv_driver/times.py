"""Puts times into asv's results. asv runs one process at a time, so it can't take pairs itself."""

import ast
import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv.results import Results, get_filename
from asv.runner import BenchmarkResult

from tf_retracing.bench.asv import names
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import Cell


class ResultFile:
    """What `asv run` has stored for one commit in one environment. Class names come from `names.of_class`."""

    def __init__(self, folder: Path, machine: str, commit: str, environment: str) -> None:
        self._folder = folder
        self._results = Results.load(str(folder / get_filename(machine, commit, environment)))

    def counted(self, class_name: str) -> list[tuple[str, int]]:
        """Return each variant and size whose traces asv counted for a class at this commit."""
        name = names.of_benchmark(class_name, Metric.TRACES)
        if name not in self._results.get_all_result_keys():
            return []
        combinations = itertools.product(*self._results.get_result_params(name))
        return [(ast.literal_eval(variant), int(size)) for variant, size in combinations]

    def put(
        self, class_name: str, metric: Metric, size: int, cells: Mapping[str, Cell], runtime: dict[str, Any]
    ) -> None:
        """Replace the times at one size. A variant that has no cell is stored as skipped."""
        counts = names.of_benchmark(class_name, Metric.TRACES)
        benchmark = {
            "name": names.of_benchmark(class_name, metric),
            "params": self._results.get_result_params(counts),
            "version": self._results.benchmark_version[counts],
        }
        combinations = self.counted(class_name)
        chosen = {index for index, (_, own_size) in enumerate(combinations) if own_size == size}
        skipped = Cell("skipped")
        row = [cells.get(name, skipped) if own_size == size else skipped for name, own_size in combinations]
        outcome = BenchmarkResult(
            result=[math.nan if cell.state == "skipped" else cell.value for cell in row],
            samples=[list(cell.samples) or None for cell in row],
            number=[_notes(cell, runtime) if cell.samples else None for cell in row],
            errcode=0,
            stderr="",
            profile=None,
        )
        self._results.add_result(benchmark, outcome, record_samples=True, selected_idx=chosen)

    def save(self) -> None:
        """Write the results back to their file."""
        self._results.save(str(self._folder))


def _notes(cell: Cell, runtime: dict[str, Any]) -> dict[str, Any]:
    """Return what the adapter would leave in asv's `number`."""
    return {**runtime, "phases": cell.phases} if cell.phases else runtime
