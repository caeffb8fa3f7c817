"""The results that the site shows: the committed reference run, and the reader's own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tf_retracing.bench.asv.files import DEFAULT_FOLDER, load_results, read_rows, result_paths
from tf_retracing.bench.catalog import CaseInfo, all_cases
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.metrics import Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell, current_results
from tf_retracing.bench.text import describe
from tf_retracing.errors import UsageError
from tools.paths import REFERENCE_RESULTS
from tools.stories import Story

Step = tuple[CaseInfo, CaseResult, CaseResult]  # A case on one version and on the next.


class Measured(NamedTuple):
    """A case on one version. Times are compared within a workload, so each may have its own machine."""

    small: CaseResult
    real: CaseResult | None
    sizes: list[CaseResult]  # The small workload at each measured size, ascending.

    @property
    def workloads(self) -> list[CaseResult]:
        return [self.real, self.small] if self.real else [self.small]


@dataclass(frozen=True)
class Source:
    label: str
    folder: Path
    results: list[CaseResult]

    @classmethod
    def load(cls, label: str, folder: Path) -> "Source":
        return cls(label, folder, load_results(folder))

    def by_version(self, case: CaseInfo) -> list[CaseResult]:
        """The default size on each version. Times from another machine than the newest's are left out."""
        found = current_results(self.results, case).values()
        results = [sizes[case.default_size] for sizes in found if case.default_size in sizes]
        return [
            result for result in results if result.machine == results[-1].machine or not result.sample_count
        ]

    def timed(self, case: CaseInfo) -> list[CaseResult]:
        return [result for result in self.by_version(case) if result.sample_count]

    def steps(self, cases: Iterable[CaseInfo]) -> list[Step]:
        return [(case, old, new) for case in cases for old, new in pairwise(self.by_version(case))]

    def shown(self, case: CaseInfo, story: Story) -> list[Measured]:
        """The newest release. If the case is about Keras 2, the last version with that comes first."""
        results = self.timed(case) or self.by_version(case)
        newest = ([result for result in results if "dev" not in result.tensorflow] or results)[-1:]
        keras_2 = [
            result for result in results if story.keras_2 and has_keras_2(result) and result not in newest
        ]
        return [self._beside(case, result) for result in keras_2[-1:] + newest]

    def headline(self, case: CaseInfo, story: Story) -> Measured | None:
        return next(iter(self.shown(case, story)), None)

    def _beside(self, case: CaseInfo, small: CaseResult) -> Measured:
        alike = [result for result in self.results if result.machine == small.machine]
        real = current_results(self.results, case, "real").get(small.tensorflow, {}).get(case.size_of("real"))
        return Measured(small, real, list(current_results(alike, case)[small.tensorflow].values()))

    def overhead(self) -> dict[str, float]:
        """The latest figure of each benchmark in benchmarks/overhead.py."""
        rows = [row for path in result_paths(self.folder) for row in read_rows(path)]
        rows = [row for row in rows if row.name.startswith("overhead.")]
        rows.sort(key=lambda row: row.started_at)
        return {row.name.rpartition(".track_")[2]: row.value for row in rows if row.value}


def has_keras_2(result: CaseResult) -> bool:
    return result.runtime.get("keras", "").startswith("2.")


def in_shared_rounds(results: list[CaseResult]) -> list[CaseResult]:
    """Without the further rounds that only some versions had, in which the machine had another speed."""
    if not all(result.shares_a_run_with(results[-1]) for result in results):
        return results

    def shared(key: tuple[str, Metric], cell: Cell) -> Cell:
        counts = [len(result.cell(*key).samples) for result in results]
        return Cell.of(cell.samples[: min(filter(None, counts))]) if cell.samples else cell

    return [
        replace(result, cells={key: shared(key, cell) for key, cell in result.cells.items()})
        for result in results
    ]


def load_sources(published: bool) -> list[Source]:
    """A published site shows the reference alone, and must have something to show for every case."""
    reference = Source.load("Reference", REFERENCE_RESULTS)
    if not published:
        return [reference, Source.load("Your run", DEFAULT_FOLDER)]
    unmeasured = " ".join(case.name for case in all_cases().values() if not reference.by_version(case))
    if unmeasured:
        command = f'make reference CASES="{unmeasured}"'
        raise UsageError(f"No current reference result for: {unmeasured}. Measure with: {command}")
    return [reference]


def provenance(results: list[CaseResult]) -> str:
    """Where figures come from, and how far to trust them."""
    text = _method(results)
    if len({result.machine for result in results}) > 1:
        workloads = sorted({result.workload for result in results})
        text = " ".join(
            f"*{workload.capitalize()} workload.* {_method([r for r in results if r.workload == workload])}"
            for workload in workloads
        )
    return f"{text}\n{{ .provenance }}"


def _method(results: list[CaseResult]) -> str:
    counts = sorted({result.sample_count for result in results})
    samples = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    method = f"Medians of {samples} samples; spread is the interquartile range"
    if all(result.timing == Timing.PAIRED for result in results) and counts[-1] >= MIN_SAMPLES:
        method += "; ratios are from samples taken together, with 95% intervals"
    if counts[-1] <= 1:
        label = "A sweep with" if any(result.sweep for result in results) else "**Quick profile:**"
        method = f"{label} one sample, so no spread, and a time can be off by a factor of two"
    runtime = results[-1].runtime
    if len({result.tensorflow for result in results}) > 1:
        runtime = {key: runtime[key] for key in ("cpu", "threads", "timing") if key in runtime}
    return f"{method}. {describe(runtime)}."
