"""Loads the results that the site shows: the committed reference run, and the reader's own."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tf_retracing.bench.asv.files import DEFAULT_FOLDER, load_results, read_rows, result_paths
from tf_retracing.bench.catalog import CaseInfo, all_cases
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.metrics import Timing
from tf_retracing.bench.results import CaseResult, current_results
from tf_retracing.bench.text import describe
from tf_retracing.errors import UsageError
from tools.paths import REFERENCE_RESULTS
from tools.stories import Story

Step = tuple[CaseInfo, CaseResult, CaseResult]  # A case on two versions.


class Measured(NamedTuple):
    """A case's results on one TensorFlow version. The two workloads may come from different machines."""

    small: CaseResult
    real: CaseResult | None
    sizes: list[CaseResult]  # The small workload at each measured size, ascending.

    @property
    def workloads(self) -> list[CaseResult]:
        """Return the real workload's result, if there is one, and then the small workload's."""
        return [self.real, self.small] if self.real else [self.small]


@dataclass(frozen=True)
class Source:
    """One set of results, with the label that the site shows it under."""

    label: str
    folder: Path
    results: list[CaseResult]

    @classmethod
    def load(cls, label: str, folder: Path) -> "Source":
        """Read the results in a folder."""
        return cls(label, folder, load_results(folder))

    def by_version(self, case: CaseInfo) -> list[CaseResult]:
        """Return the small workload's latest result on each version, oldest version first."""
        return _by_version(self.results, case)

    def timed(self, case: CaseInfo) -> list[CaseResult]:
        """Return the latest result with times on each version."""
        return _by_version((result for result in self.results if result.sample_count), case)

    def with_instructions(self, case: CaseInfo) -> list[CaseResult]:
        """Return the latest result with instructions on each version, from the newest version's machine."""
        results = _by_version((result for result in self.results if result.has_instructions), case)
        return [result for result in results if result.machine == results[-1].machine]

    def steps(self, cases: Iterable[CaseInfo]) -> list[Step]:
        """Return each case's results on every two consecutive versions."""
        return [(case, old, new) for case in cases for old, new in pairwise(self.by_version(case))]

    def shown(self, case: CaseInfo, story: Story) -> list[Measured]:
        """Return the results for a case's page: the newest release's, after Keras 2's if it needs those."""
        results = self.timed(case) or self.by_version(case)
        newest = ([result for result in results if "dev" not in result.tensorflow] or results)[-1:]
        keras_2 = [
            result for result in results if story.keras_2 and has_keras_2(result) and result not in newest
        ]
        return [self._beside(case, result) for result in keras_2[-1:] + newest]

    def headline(self, case: CaseInfo, story: Story) -> Measured | None:
        """Return the results that lead a case's page, or None if the case wasn't measured."""
        return next(iter(self.shown(case, story)), None)

    def _beside(self, case: CaseInfo, small: CaseResult) -> Measured:
        alike = [result for result in self.results if result.machine == small.machine]
        real = current_results(self.results, case, "real").get(small.tensorflow, {}).get(case.size_of("real"))
        sizes = current_results(alike, case)[small.tensorflow] | {small.size: small}
        return Measured(small, real, list(sizes.values()))

    def overhead(self) -> dict[str, float]:
        """Return the latest figure of each benchmark in benchmarks/overhead.py."""
        rows = [row for path in result_paths(self.folder) for row in read_rows(path)]
        rows = [row for row in rows if row.name.startswith("overhead.")]
        rows.sort(key=lambda row: row.started_at)
        return {row.name.rpartition(".track_")[2]: row.value for row in rows if row.value}


def has_keras_2(result: CaseResult) -> bool:
    """Return whether a result was measured with Keras 2."""
    return result.runtime.get("keras", "").startswith("2.")


def _by_version(results: Iterable[CaseResult], case: CaseInfo) -> list[CaseResult]:
    found = current_results(results, case).values()
    return [sizes[case.default_size] for sizes in found if case.default_size in sizes]


def load_sources(published: bool) -> list[Source]:
    """Return the reference and the reader's run. A published site has only the reference."""
    reference = Source.load("Reference", REFERENCE_RESULTS)
    if not published:
        return [reference, Source.load("Your run", DEFAULT_FOLDER)]
    unmeasured = " ".join(case.name for case in all_cases().values() if not reference.by_version(case))
    if unmeasured:
        command = f'make reference CASES="{unmeasured}"'
        raise UsageError(f"No current reference result for: {unmeasured}. Measure with: {command}")
    return [reference]


def provenance(results: list[CaseResult]) -> str:
    """Return the small print that says how and where the results were measured."""
    text = _method(results)
    if len({result.machine for result in results}) > 1:
        by_workload: dict[str, list[CaseResult]] = {}
        for result in results:
            by_workload.setdefault(result.workload, []).append(result)
        text = " ".join(
            f"*{workload.capitalize()} workload.* {_method(alike)}" for workload, alike in by_workload.items()
        )
    if any(result.timing == Timing.PAIRED and result.sample_count >= MIN_SAMPLES for result in results):
        text = f"Ranges in brackets are 95% confidence intervals. {text}"
    return f"{text}\n{{ .provenance }}"


def chart_provenance(results: list[CaseResult]) -> str:
    """Return the small print for a line chart of the results."""
    return f"Points are medians, and error bars span the quartiles. {_method(results)}\n{{ .provenance }}"


def instructions_provenance(results: list[CaseResult]) -> str:
    """Return the small print for a figure that is made of the results' instructions."""
    return f"Each pass was counted once under Valgrind, on {results[-1].runtime['cpu']}.\n{{ .provenance }}"


def _method(results: list[CaseResult]) -> str:
    counts = sorted({result.sample_count for result in results})
    method = (
        f"Based on {counts[0]} to {counts[-1]} samples"
        if len(counts) > 1
        else f"Based on {counts[0]} samples"
    )
    if counts[-1] <= 1:
        method = "**Based on one sample,** so a time can be off by a factor of two"
    runtime = results[-1].runtime
    if len({result.tensorflow for result in results}) > 1:
        runtime = {key: runtime[key] for key in ("cpu", "threads", "timing") if key in runtime}
    return f"{method}. {describe(runtime)}."
