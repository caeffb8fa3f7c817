"""Measures whole cases without asv, on one side or on two."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.sampling import Budget, Entry, Sampler
from tf_retracing.bench.measure.side import JobFailed, Side
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError


class Session:
    def __init__(self, samples: int, timeout: float, progress: Callable[[str], None]) -> None:
        self.samples, self.timeout, self.progress = samples, timeout, progress
        self.runtimes: dict[Side, dict[str, str]] = {}
        self._run = uuid.uuid4().hex[:12]

    def start(self, side: Side, whose: str) -> None:
        """Raises UsageError if the side's TensorFlow is missing or broken."""
        try:
            self.runtimes[side] = {**side.describe(), "run": self._run}
        except JobFailed as error:
            raise UsageError(f"{whose} can't be used: {error}") from None

    def why_not_loaded(self, side: Side, case: CaseInfo) -> str | None:
        try:
            side.ask({"job": "load", "case": case.address}, self.timeout)
        except JobFailed as error:
            return str(error)
        return None


class Measurement:
    """One case at one size. Each side has its own copy of the case, whose variants may differ."""

    def __init__(
        self, session: Session, cases: Mapping[Side, CaseInfo], size: int, workload: Workload
    ) -> None:
        self._session, self._cases = session, cases
        self.name = next(iter(cases.values())).name
        self._blank = CaseResult(self.name, size, fingerprint="", workload=workload)
        self._sampler = Sampler(session.timeout, lambda stage: session.progress(f"{self.name}: {stage}"))
        self._entries = {
            Entry(side, case.address, variant.name, size, workload): variant
            for side, case in cases.items()
            for variant in case.variants
        }

    def count(self) -> None:
        self._sampler.count(self._entries, "count")
        self._sampler.count(self._entries, "calls")

    def time(self, budget: Budget | None = None) -> None:
        # Part of a job has no cost to compare.
        samples = {
            entry: self._session.samples for entry, variant in self._entries.items() if not variant.raises
        }
        steady = all(case.has_steady_time(self._blank.workload) for case in self._cases.values())
        self._sampler.time(samples, steady=steady, budget=budget)

    def entries_of(self, variant: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.variant == variant]

    def result(self, side: Side) -> CaseResult:
        case, runtime = self._cases[side], self._session.runtimes[side]
        cells = {
            (entry.variant, metric): cell
            for entry in self._of(side)
            for metric, cell in self._sampler.cells(entry).items()
        }
        return replace(
            self._blank,
            fingerprint=case.fingerprint,
            runtime=runtime,
            machine=runtime["cpu"],
            cells=cells,
            baselines=case.baselines,
        )

    def errors(self, side: Side) -> dict[str, str]:
        """By variant, for those that crashed, hung or gave an unexpected wrong answer."""
        errors = {}
        for entry in self._of(side):
            readings = self._sampler.readings[entry]
            if isinstance(self._sampler.dropped.get(entry), JobFailed):
                errors[entry.variant] = str(self._sampler.dropped[entry])
            elif any(each.get("should_be_correct") and not each[Metric.CORRECT] for each in readings):
                errors[entry.variant] = "its output differs from the reference"
        return errors

    def imported(self, side: Side) -> dict[str, str]:
        """The file of each module that the case imported, beyond TensorFlow's."""
        readings = (reading for entry in self._of(side) for reading in self._sampler.readings[entry])
        return {name: file for reading in readings for name, file in reading.get("imported", {}).items()}

    def _of(self, side: Side) -> list[Entry]:
        return [entry for entry in self._entries if entry.side is side]
