"""Measurements, and how they are read from asv's result files."""

import ast
import itertools
import json
import math
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tf_retracing.catalog import CaseInfo
from tf_retracing.errors import UsageError, minor_version

COUNTS = ("correct", "traces", "xla_compiles", "warnings")
SAMPLED = ("cold_s", "steady_s", "memory_bytes")
REFERENCE_RESULTS = Path("results")
OWN_RESULTS = Path(".asv/results")
RERUN = "rerun"  # A results folder inside another, with a second look at its largest changes.
_BENCHMARK = re.compile(r"cases\.(?P<case>\w+?)(?P<sweep>_sweep|_full_sweep)?\.track_(?P<metric>\w+)")


@dataclass(frozen=True)
class Cell:
    """One metric of one variant. Only a measured cell has a value."""

    state: Literal["measured", "skipped", "failed", "not measured"]
    value: float | None = None
    quartiles: tuple[float, float] | None = None
    samples: tuple[float, ...] = ()  # Empty where asv ran without --record-samples.
    sample_count: int = 0

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Cell":
        quartiles = None
        if len(samples) > 1:
            low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
            quartiles = low, high
        return cls("measured", statistics.median(samples), quartiles, tuple(samples), len(samples))


@dataclass
class Table:
    """One case at one size, from one version of its code in one environment."""

    case: str
    size: int
    fingerprint: str
    runtime: dict[str, str] = field(default_factory=dict)
    machine: str = ""
    commit: str = ""
    measured_at: float = 0
    sweep: bool = False
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)

    @property
    def tensorflow(self) -> str:
        return self.runtime.get("tensorflow", "unknown")

    @property
    def sample_count(self) -> int:
        timed = (cell for (_, metric), cell in self.cells.items() if metric == "cold_s")
        return min((cell.sample_count for cell in timed if cell.value is not None), default=0)

    def cell(self, variant: str, metric: str) -> Cell:
        return self.cells.get((variant, metric), Cell("not measured"))

    def speed_up(self, case: CaseInfo, variant: str) -> float | None:
        """Over the case's first bad variant, in its headline time."""
        time, bad = (self.cell(name, case.headline_metric).value for name in (variant, case.first_bad.name))
        return bad / time if time and bad else None

    def best_speed_up(self, case: CaseInfo) -> float | None:
        return self.speed_up(case, case.best_fix.name)


def read_results(folder: Path) -> tuple[list[Table], list[str]]:
    """Every table in a results folder, oldest first, and a message for each file that can't be read."""
    tables: list[Table] = []
    problems = []
    for path in result_paths(folder):
        try:
            tables += _tables(json.loads(path.read_text(encoding="utf-8")))
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, SyntaxError) as error:
            problems.append(
                f"{path} is truncated or is not an asv result ({error}). Delete it and measure again."
            )
    return sorted(tables, key=lambda table: table.measured_at), problems


def load_results(folder: Path) -> list[Table]:
    tables, problems = read_results(folder)
    if problems:
        raise UsageError("\n".join(problems))
    return tables


def current_tables(tables: Iterable[Table], case: CaseInfo) -> dict[str, dict[int, Table]]:
    """The latest tables for the case's present code, by TensorFlow version (ascending) and size."""
    found: dict[str, dict[int, Table]] = {}
    for table in tables:
        if (table.case, table.fingerprint) == (case.name, case.fingerprint):
            found.setdefault(table.tensorflow, {})[table.size] = table
    return {version: dict(sorted(found[version].items())) for version in sorted(found, key=minor_version)}


def benchmark_rows(result: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """asv stores each benchmark as a bare list, and leaves off its empty trailing columns."""
    for name, row in result["results"].items():
        yield name, dict(zip(result["result_columns"], row, strict=False))


def case_of(benchmark: str) -> str | None:
    parts = _BENCHMARK.fullmatch(benchmark)
    return parts["case"] if parts else None


def result_paths(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/*.json") if path.name != "machine.json")


def _tables(result: dict[str, Any]) -> list[Table]:
    tables: dict[tuple[str, int, str], Table] = {}
    label = {"tensorflow": result["env_vars"]["TF"]} if "TF" in result.get("env_vars", {}) else {}
    for name, row in benchmark_rows(result):
        benchmark = _BENCHMARK.fullmatch(name)
        if benchmark is None:
            continue
        for index, (variant, size) in enumerate(itertools.product(*row["params"])):
            key = benchmark["case"], int(size), row["version"]
            table = tables.setdefault(
                key, Table(*key, label, result["params"]["machine"], result["commit_hash"])
            )
            table.sweep = bool(benchmark["sweep"])
            table.measured_at = max(table.measured_at, row.get("started_at") or 0)
            column = {name: values[index] for name, values in row.items() if _per_combination(name, values)}
            table.cells[ast.literal_eval(variant), benchmark["metric"]] = _cell(column)
            if isinstance(column.get("stats_number"), dict):  # See benchmarks/cases.py.
                table.runtime = column["stats_number"]
    return list(tables.values())


def _per_combination(column: str, values: Any) -> bool:
    return column != "params" and isinstance(values, list)


def _cell(column: dict[str, Any]) -> Cell:
    value = column.get("result")
    if value is None:
        return Cell("failed")
    if math.isnan(value):
        return Cell("skipped")
    if column.get("samples"):
        return Cell.of(column["samples"])
    count = column.get("stats_repeat") or 1
    quartiles = (column["stats_q_25"], column["stats_q_75"]) if count > 1 else None
    return Cell("measured", float(value), quartiles, sample_count=count)
