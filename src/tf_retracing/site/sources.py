"""The results that the site shows: the committed reference run, and the reader's own."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tf_retracing.catalog import CaseInfo, all_cases
from tf_retracing.compare.steps import Step
from tf_retracing.errors import UsageError
from tf_retracing.results import (
    OWN_RESULTS,
    REFERENCE_RESULTS,
    Table,
    benchmark_rows,
    current_tables,
    load_results,
    result_paths,
)
from tf_retracing.tables import describe


@dataclass(frozen=True)
class Source:
    label: str
    folder: Path
    tables: list[Table]

    @classmethod
    def load(cls, label: str, folder: Path) -> "Source":
        return cls(label, folder, load_results(folder))

    def by_version(self, case: CaseInfo) -> list[Table]:
        """The default size on each version that was measured on the same machine as the newest."""
        found = current_tables(self.tables, case).values()
        tables = [sizes[case.default_size] for sizes in found if case.default_size in sizes]
        return [table for table in tables if table.machine == tables[-1].machine]

    def steps(self, cases: Iterable[CaseInfo]) -> list[Step]:
        return [(case, old, new) for case in cases for old, new in pairwise(self.by_version(case))]

    def newest(self, case: CaseInfo) -> Table | None:
        """The default size on the newest release, or on a nightly if there is nothing else."""
        tables = self.by_version(case)
        return next(reversed([table for table in tables if "dev" not in table.tensorflow] or tables), None)

    def by_size(self, case: CaseInfo) -> list[Table]:
        newest = self.newest(case)
        if newest is None:
            return []
        sizes = current_tables(self.tables, case)[newest.tensorflow]
        return [table for table in sizes.values() if table.machine == newest.machine]

    def largest(self) -> list[tuple[CaseInfo, Table]]:
        """Each case at the largest size where both its bad variant and its best fix were measured."""
        rows = []
        for case in all_cases().values():
            rows += [(case, table) for table in self.by_size(case) if table.best_speed_up(case)][-1:]
        return rows

    def overhead(self) -> dict[str, float]:
        """The latest figure of each benchmark in benchmarks/overhead.py."""
        rows = [
            row
            for path in result_paths(self.folder)
            for row in benchmark_rows(json.loads(path.read_text(encoding="utf-8")))
            if row[0].startswith("overhead.") and row[1]["result"]
        ]
        rows.sort(key=lambda row: row[1]["started_at"])
        return {name.rpartition(".track_")[2]: row["result"][0] for name, row in rows}


def load_sources(published: bool) -> list[Source]:
    """A published site shows the reference alone, and must have something to show for every case."""
    reference = Source.load("Reference", REFERENCE_RESULTS)
    if not published:
        return [reference, Source.load("Your run", OWN_RESULTS)]
    unmeasured = " ".join(case.name for case in all_cases().values() if reference.newest(case) is None)
    if unmeasured:
        command = f'make reference CASES="{unmeasured}"'
        raise UsageError(f"No current reference result for: {unmeasured}. Measure with: {command}")
    return [reference]


def provenance(tables: list[Table]) -> str:
    """Where figures come from, and how far to trust them."""
    counts = sorted({table.sample_count for table in tables})
    samples = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    method = f"Medians of {samples} samples; spread is the interquartile range"
    if counts[-1] <= 1:
        method = "**Quick profile:** one sample, so no spread, and a time can be off by a factor of two"
    runtime = tables[-1].runtime
    if len({table.tensorflow for table in tables}) > 1:
        runtime = {key: runtime[key] for key in ("cpu", "threads") if key in runtime}
    return f"{method}. {describe(runtime)}.\n{{ .provenance }}"
