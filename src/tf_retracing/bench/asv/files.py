"""Reads asv's result files."""

import ast
import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import suite_baselines
from tf_retracing.bench.results import CaseResult, Cell, share_counts
from tf_retracing.errors import UsageError

DEFAULT_FOLDER = Path(".asv/results")
_WHEEL = re.compile(r"(pip\+)?tensorflow([-_](cpu|macos|cpu[-_]aws|intel))?")


@dataclass(frozen=True)
class Row:
    """One benchmark's stored result, for all its parameters."""

    name: str
    commit: str
    environment: str
    machine: str
    tensorflow_label: str | None
    columns: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        """Return the benchmark's version in asv, which for a case is its fingerprint."""
        return str(self.columns["version"])

    @property
    def started_at(self) -> float:
        """Return when asv started the benchmark, or 0 if that wasn't stored."""
        return float(self.columns.get("started_at") or 0)

    @property
    def value(self) -> float | None:
        """Return the result of a benchmark that has no parameters."""
        return (self.columns["result"] or [None])[0]

    def combination(self, index: int) -> dict[str, Any]:
        """Return the columns of one combination of parameters."""
        return {
            name: values[index]
            for name, values in self.columns.items()
            if name != "params" and isinstance(values, list)
        }


def read_results(folder: Path) -> tuple[list[CaseResult], list[str]]:
    """Return every result in a folder, oldest first, and a message for each file that can't be read."""
    results: list[CaseResult] = []
    problems = []
    for path in result_paths(folder):
        try:
            results += _case_results(path)
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, SyntaxError) as error:
            problems.append(
                f"{path} is truncated or is not an asv result ({error}). Delete it and measure again."
            )
    share_counts(results)
    return sorted(results, key=lambda result: result.measured_at), problems


def load_results(folder: Path) -> list[CaseResult]:
    """Return every result in a folder, oldest first. Raise UsageError if any file can't be read."""
    results, problems = read_results(folder)
    if problems:
        raise UsageError("\n".join(problems))
    return results


def result_paths(folder: Path) -> list[Path]:
    """Return the result files of every machine in a folder."""
    return sorted(path for path in folder.glob("*/*.json") if path.name != "machine.json")


def read_rows(path: Path) -> Iterator[Row]:
    """Yield each benchmark that one result file holds."""
    stored = json.loads(path.read_bytes())
    origin = stored["commit_hash"], stored["env_name"], stored["params"]["machine"]
    for name, values in stored["results"].items():
        # asv stores each benchmark as a bare list, and leaves off its empty trailing columns.
        columns = dict(zip(stored["result_columns"], values, strict=False))
        yield Row(name, *origin, _tensorflow_label(stored), columns)


def _tensorflow_label(stored: dict[str, Any]) -> str | None:
    """Return a file's version of TensorFlow, from the suite's environment label or a team's pinned wheel.

    Times and instructions record their version themselves, but other counts don't.
    """
    pins = (pin for name, pin in stored.get("requirements", {}).items() if _WHEEL.fullmatch(name))
    return stored.get("env_vars", {}).get("TF") or next(filter(None, pins), None)


def _case_results(path: Path) -> list[CaseResult]:
    results: dict[object, CaseResult] = {}
    for row in read_rows(path):
        benchmark = names.parse(row.name)
        if benchmark is None or len(row.columns["params"]) != 2:  # A team has benchmarks of its own too.
            continue
        label = {"tensorflow": row.tensorflow_label} if row.tensorflow_label else {}
        for index, (variant, size) in enumerate(itertools.product(*row.columns["params"])):
            blank = CaseResult(
                benchmark.case,
                int(size),
                row.fingerprint,
                label,
                row.machine,
                row.commit,
                workload=benchmark.workload,
                baselines=suite_baselines(benchmark.case),
            )
            result = results.setdefault((blank.key, row.fingerprint), blank)
            result.sweep = benchmark.is_sweep
            result.measured_at = max(result.measured_at, row.started_at)
            columns = row.combination(index)
            cell = _cell(columns)
            if isinstance(notes := columns.get("stats_number"), dict):  # The adapter keeps its notes there.
                result.runtime = {key: note for key, note in notes.items() if key != "phases"}
                result.baselines = frozenset(result.runtime.pop("baselines", result.baselines))
                cell = cell.split_like(notes.get("phases") or {})
            result.cells[ast.literal_eval(variant), benchmark.metric] = cell
    return list(results.values())


def _cell(columns: dict[str, Any]) -> Cell:
    """Convert asv's columns to a cell. asv stores a failure as null and a skip as NaN."""
    value = columns.get("result")
    if value is None:
        return Cell("failed")
    if math.isnan(value):
        return Cell("skipped")
    if columns.get("samples"):
        return Cell.of(columns["samples"])
    count = columns.get("stats_repeat") or 1
    quartiles = (columns["stats_q_25"], columns["stats_q_75"]) if count > 1 else None
    return Cell("measured", float(value), quartiles, sample_count=count)


def runtime_in(statistics: dict[str, Any]) -> dict[str, str]:
    """Return the adapter's description of the runtime, from the statistics that asv loaded from a file."""
    numbers = (stats.get("number") for row in statistics.values() for stats in row or () if stats)
    return next((number for number in numbers if isinstance(number, dict)), {})


def without_benchmarks(path: Path, unwanted: set[str]) -> str | None:
    """Return a result file's text without these benchmarks, or None if no benchmark remains."""
    stored = json.loads(path.read_bytes())
    kept = {name: values for name, values in stored["results"].items() if name not in unwanted}
    return json.dumps({**stored, "results": kept}) if kept else None
