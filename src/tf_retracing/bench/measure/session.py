"""Measures whole cases without asv, on one side or on two."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure import instructions
from tf_retracing.bench.measure.sampling import Entry, Sampler, SamplingBudget
from tf_retracing.bench.measure.side import JobFailed, Side
from tf_retracing.bench.metrics import INSTRUCTIONS, SAMPLED, UNTIMED, Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError


class Session:
    def __init__(self, samples: int, timeout: float, progress: Callable[[str], None]) -> None:
        self.samples, self.timeout, self.progress = samples, timeout, progress
        self.runtimes: dict[Side, dict[str, str]] = {}
        self.refusals: list[str] = []  # One for each variant that was too slow for Valgrind.
        self._run = uuid.uuid4().hex[:12]

    def start(self, side: Side, whose: str) -> None:
        """Raises UsageError if the side's TensorFlow is missing or broken."""
        try:
            self.runtimes[side] = {**side.describe(), "run": self._run}
        except JobFailed as error:
            raise UsageError(f"{whose} can't be used: {error}") from None

    def raise_refusals(self) -> None:
        if self.refusals:
            raise UsageError("\n".join(dict.fromkeys(self.refusals)))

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
        self._sampler = Sampler(session.timeout, self._progress)
        self._counter = Sampler(instructions.TIMEOUT_SECONDS, self._progress)
        self._counted: dict[Entry, Entry] = {}  # Each entry's twin on a side under Valgrind.
        self._entries = {
            Entry(side, case.address, variant.name, size, workload): variant
            for side, case in cases.items()
            for variant in case.variants
        }

    def count(self) -> None:
        self._sampler.count(self._entries, "count")
        self._sampler.count(self._entries, "calls")

    def time(self, budget: SamplingBudget | None = None) -> None:
        # Part of a job has no cost to compare.
        samples = {
            entry: self._session.samples for entry, variant in self._entries.items() if not variant.raises
        }
        steady = all(case.has_steady_time(self._blank.workload) for case in self._cases.values())
        self._sampler.time(samples, steady=steady, budget=budget)

    def count_instructions(self) -> None:
        """Count the instructions of each variant that has been timed."""
        for entry in self._entries:
            cold = self._sampler.cells(entry).get(Metric.COLD)
            if cold and cold.value and (reason := instructions.why_not_counted(cold.value)):
                self._session.refusals.append(f"{self.name}.{entry.variant} wasn't counted: {reason}.")
            elif cold and cold.value:
                self._counted[entry] = replace(entry, side=entry.side.under_valgrind())
        self._progress("counting instructions, which takes about half a minute for each variant")
        self._counter.count(self._counted.values(), "instructions")

    def entries_of(self, variant: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.variant == variant]

    def result(self, side: Side) -> CaseResult:
        case, runtime = self._cases[side], self._session.runtimes[side]
        cells = {
            (entry.variant, metric): cell
            for entry in self._of(side)
            for metric, cell in self._cells(entry).items()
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
            elif (twin := self._counted.get(entry)) and twin in self._counter.dropped:
                errors[entry.variant] = f"under Valgrind, {self._counter.dropped[twin]}"
            elif any(each.get("should_be_correct") and not each[Metric.CORRECT] for each in readings):
                errors[entry.variant] = "its output differs from the reference"
        return errors

    def imported(self, side: Side) -> dict[str, str]:
        """The file of each module that the case imported, beyond TensorFlow's."""
        readings = (reading for entry in self._of(side) for reading in self._sampler.readings[entry])
        return {name: file for reading in readings for name, file in reading.get("imported", {}).items()}

    def _cells(self, entry: Entry) -> dict[Metric, Cell]:
        cells = self._sampler.cells(entry, (*UNTIMED, *SAMPLED))
        if entry in self._counted:
            cells |= self._counter.cells(self._counted[entry], INSTRUCTIONS)
        return cells

    def _progress(self, stage: str) -> None:
        self._session.progress(f"{self.name}: {stage}")

    def _of(self, side: Side) -> list[Entry]:
        return [entry for entry in self._entries if entry.side is side]
