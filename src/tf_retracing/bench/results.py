"""Holds measurements in one form, whether they were just taken or read from a file."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.intervals import MIN_SAMPLES, Difference, Interval
from tf_retracing.bench.metrics import UNTIMED, Metric, Timing
from tf_retracing.case import Workload
from tf_retracing.recording.phases import Phase
from tf_retracing.versions import minor_version

ResultKey = tuple[str, int, Workload]  # A case, a size and a workload.
TAIL = 0.025  # The chance of error on each side of a 95% confidence interval.


@dataclass(frozen=True)
class Cell:
    """One metric of one variant. Only a measured cell has a value."""

    state: Literal["measured", "skipped", "failed", "not measured"]
    value: float | None = None
    quartiles: tuple[float, float] | None = None
    samples: tuple[float, ...] = ()  # Empty where asv ran without --record-samples.
    sample_count: int = 0
    phases: Mapping[Phase, float] = field(default_factory=dict)  # A cold pass's split, which sums to `value`.
    waits: tuple[float, ...] = ()  # The part of each sample of a time that was waiting. It isn't stored.

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.value or 0, *self.samples))):
            raise ValueError("a figure is not a finite number")

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Cell":
        """Return a measured cell whose value is the median of the samples."""
        quartiles = None
        if len(samples) > 1:
            low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
            quartiles = low, high
        return cls("measured", statistics.median(samples), quartiles, tuple(samples), len(samples))

    def without_waiting(self) -> "Cell":
        """Return this cell with each sample's waiting subtracted. It is taken out of the phase `other`."""
        cpu = Cell.of([sample - wait for sample, wait in zip(self.samples, self.waits, strict=True)])
        if not (self.phases and self.value and cpu.value):
            return cpu
        other = max(self.phases[Phase.OTHER] - (self.value - cpu.value), 0)
        return cpu.split_like({**self.phases, Phase.OTHER: other})

    def split_like(self, *splits: Mapping[str, float] | Mapping[Phase, float]) -> "Cell":
        """Return this cell with its value split into phases, in the proportions of the splits' sum."""
        totals = {phase: sum(split.get(phase, 0) for split in splits) for phase in Phase}
        if not (self.value and (whole := sum(totals.values()))):
            return self
        return replace(self, phases={phase: self.value * total / whole for phase, total in totals.items()})


@dataclass
class CaseResult:
    """One case at one size, from one version of its code in one environment."""

    case: str
    size: int
    fingerprint: str
    runtime: dict[str, str] = field(default_factory=dict)
    machine: str = ""
    commit: str = ""
    measured_at: float = 0
    sweep: bool = False
    workload: Workload = "small"
    cells: dict[tuple[str, Metric], Cell] = field(default_factory=dict)
    baselines: frozenset[str] = frozenset()  # These variants exist only to measure the others against.

    @property
    def key(self) -> ResultKey:
        """Return what identifies this result among those of one version and commit."""
        return self.case, self.size, self.workload

    @property
    def tensorflow(self) -> str:
        """Return the version of TensorFlow that was measured."""
        return self.runtime.get("tensorflow", "unknown")

    @property
    def timing(self) -> str:
        """Return how the times were taken. Results that don't say were taken in turn."""
        return self.runtime.get("timing", Timing.IN_TURN)

    @property
    def sample_count(self) -> int:
        """Return the largest number of samples that any variant's cold time has."""
        timed = (cell for (_, metric), cell in self.cells.items() if metric == Metric.COLD)
        return max((cell.sample_count for cell in timed), default=0)

    @property
    def is_counted(self) -> bool:
        """Return whether the result has any metric besides times and memory."""
        return any(metric in UNTIMED for _, metric in self.cells)

    @property
    def has_instructions(self) -> bool:
        """Return whether any variant's instructions were counted."""
        return any(metric == Metric.INSTRUCTIONS and cell.value for (_, metric), cell in self.cells.items())

    def shares_a_run_with(self, other: "CaseResult") -> bool:
        """Return whether both are from one run, where samples with the same index share a round."""
        return bool(self.runtime.get("run")) and self.runtime["run"] == other.runtime.get("run")

    def differs_in(self, fact: str, other: "CaseResult") -> bool:
        """Return whether both results record a fact about their runtime, and disagree on it."""
        return fact in self.runtime and fact in other.runtime and self.runtime[fact] != other.runtime[fact]

    def cell(self, variant: str, metric: Metric) -> Cell:
        """Return one metric of a variant. A missing one has the state "not measured"."""
        return self.cells.get((variant, metric), Cell("not measured"))

    def is_wrong(self, variant: str) -> bool:
        """Return whether the variant's output was checked and found wrong."""
        return self.cell(variant, Metric.CORRECT).value == 0

    def never_traces(self, variant: str) -> bool:
        """Return whether the variant's traces were counted and there were none."""
        return self.cell(variant, Metric.TRACES).value == 0

    def speed_up(self, case: CaseInfo, variant: str) -> float | None:
        """Return how many times faster a variant is than the case's first bad variant.

        Return None for a bad variant or a trap, and where either of the two gives a wrong output.
        """
        names = variant, case.first_bad.name
        if case.variant(variant).role in ("bad", "trap") or any(map(self.is_wrong, names)):
            return None
        own, bad = (self.cell(name, case.headline_metric(self.workload)) for name in names)
        if not (own.value and bad.value):
            return None
        if self.timing == Timing.PAIRED and own.samples and bad.samples:
            return statistics.geometric_mean(b / a for a, b in zip(own.samples, bad.samples, strict=False))
        return bad.value / own.value

    def speed_up_interval(self, case: CaseInfo, variant: str) -> Interval | None:
        """Return the 95% confidence interval of `speed_up`, or None without enough paired samples."""
        if not self.speed_up(case, variant):
            return None
        return self.paired_ratio(case.first_bad.name, variant, case.headline_metric(self.workload))

    def paired_ratio(self, variant: str, other: str, metric: Metric, tail: float = TAIL) -> Interval | None:
        """Return one variant's time divided by another's, or None without enough paired samples.

        `tail` is the chance of error on each side of the confidence interval.
        """
        above, below = (self.cell(name, metric).samples for name in (variant, other))
        if self.timing != Timing.PAIRED or min(len(above), len(below)) < MIN_SAMPLES:
            return None
        return paired_change(below, above, tail)

    def recommended_speed_up(self, case: CaseInfo) -> float | None:
        """Return the speed-up of the case's recommended fix."""
        return self.speed_up(case, case.recommended.name)


def paired_change(was: Sequence[float], now: Sequence[float], tail: float = TAIL) -> Interval:
    """Return the ratio of two lists of times that were taken in pairs, with its confidence interval."""
    return Difference.of_logarithms(was, now, paired=True).interval_at_one_look(tail).as_factors()


def share_counts(results: Sequence[CaseResult]) -> None:
    """Give each result that has only times the counts from another machine's run of the same code.

    Counts don't depend on the machine, so one machine may count while a quieter one takes the times.
    """

    def origin(result: CaseResult) -> tuple[object, ...]:
        return result.key, result.fingerprint, result.commit, result.tensorflow

    counted = {origin(result): result for result in results if result.is_counted}
    for result in results:
        if not result.is_counted and (source := counted.get(origin(result))):
            counts = {key: cell for key, cell in source.cells.items() if key[1] in UNTIMED}
            result.cells = counts | result.cells


def current_results(
    results: Iterable[CaseResult], case: CaseInfo, workload: Workload = "small"
) -> dict[str, dict[int, CaseResult]]:
    """Return the latest results of a case's present code, by TensorFlow version and size, both ascending."""
    found: dict[str, dict[int, CaseResult]] = {}
    for result in results:
        if (result.case, result.fingerprint, result.workload) == (case.name, case.fingerprint, workload):
            found.setdefault(result.tensorflow, {})[result.size] = result
    return {version: dict(sorted(found[version].items())) for version in sorted(found, key=minor_version)}
