"""Measures whole cases without asv, on one side or on two."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure import instructions
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry, SamplingBudget
from tf_retracing.bench.measure.side import JobFailed, Side
from tf_retracing.bench.metrics import INSTRUCTIONS, SAMPLED, UNTIMED, Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError


class Session:
    """The settings and state that all the cases of one `run` command share."""

    def __init__(self, samples: int, timeout: float, progress: Callable[[str], None]) -> None:
        self.samples, self.timeout, self.progress = samples, timeout, progress
        self.runtimes: dict[Side, dict[str, str]] = {}
        self.refusals: list[str] = []  # One for each variant that was too slow for Valgrind.
        self._run = uuid.uuid4().hex[:12]

    def start(self, side: Side, name: str) -> None:
        """Wait for a side's TensorFlow, and note its runtime. Raise UsageError if it is missing or broken."""
        try:
            self.runtimes[side] = {**side.describe(), "run": self._run}
        except JobFailed as error:
            raise UsageError(f"{name} can't be used: {error}") from None

    def raise_refusals(self) -> None:
        """Raise UsageError if any variant was too slow to count its instructions."""
        if self.refusals:
            raise UsageError("\n".join(dict.fromkeys(self.refusals)))

    def why_not_loaded(self, side: Side, case: CaseInfo) -> str | None:
        """Import a case on a side. Return the error's message, or None if the import works."""
        try:
            side.ask({"job": "load", "case": case.address}, self.timeout)
        except JobFailed as error:
            return str(error)
        return None


class Measurement:
    """The measuring of one case at one size. Each side has its own copy of the case, and of its variants."""

    def __init__(
        self, session: Session, cases: Mapping[Side, CaseInfo], size: int, workload: Workload
    ) -> None:
        self._session, self._cases = session, cases
        self.name = next(iter(cases.values())).name
        self._blank = CaseResult(self.name, size, fingerprint="", workload=workload)
        self._sampler = Sampler(session.timeout, self._progress)
        self._counter = Sampler()  # This one holds the counts of instructions.
        self._entries = {
            SamplerEntry(side, case.address, variant.name, size, workload): variant
            for side, case in cases.items()
            for variant in case.variants
        }

    def count(self) -> None:
        """Check every variant's output, and count its traces, XLA compiles and Python calls."""
        self._sampler.count(self._entries, "count")
        self._sampler.count(self._entries, "calls")

    def time(self, budget: SamplingBudget | None = None) -> None:
        """Take the session's number of samples, and more of the unsettled figures while a budget lasts."""
        # A variant that raises stops partway, so its time can't be compared.
        entries = [entry for entry, variant in self._entries.items() if not variant.raises]
        steady = all(case.has_steady_time(self._blank.workload) for case in self._cases.values())
        self._sampler.time(entries, self._session.samples, steady=steady, budget=budget)

    def count_instructions(self) -> None:
        """Count the instructions of each variant that hasn't dropped out."""
        self._progress("counting instructions, which takes a minute and then some seconds for each variant")
        entries = [entry for entry in self._entries if entry not in self._sampler.dropped]
        self._counter = instructions.count_instructions(entries, self._session.timeout, self._progress)
        for entry, error in self._counter.dropped.items():
            if isinstance(error, instructions.TooLongToCount):
                self._session.refusals.append(f"{self.name}.{entry.variant} wasn't counted: {error}.")

    def entries_of(self, variant: str) -> list[SamplerEntry]:
        """Return a variant's entry on each side that has it."""
        return [entry for entry in self._entries if entry.variant == variant]

    def result(self, side: Side) -> CaseResult:
        """Return what has been measured on a side so far."""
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
        """Return a message for each variant that crashed, hung or gave an unexpected wrong answer."""
        errors = {}
        for entry in self._of(side):
            readings = self._sampler.readings[entry]
            error = self._sampler.dropped.get(entry) or self._counter.dropped.get(entry)
            if isinstance(error, JobFailed):
                errors[entry.variant] = str(error)
            elif any(
                reading.get("should_be_correct") and not reading[Metric.CORRECT] for reading in readings
            ):
                errors[entry.variant] = "its output differs from the reference"
        return errors

    def imported(self, side: Side) -> dict[str, str]:
        """Return the file of each module that the case imported, beyond those that TensorFlow imports."""
        readings = (reading for entry in self._of(side) for reading in self._sampler.readings[entry])
        return {name: file for reading in readings for name, file in reading.get("imported", {}).items()}

    def _cells(self, entry: SamplerEntry) -> dict[Metric, Cell]:
        return self._sampler.cells(entry, (*UNTIMED, *SAMPLED)) | self._counter.cells(entry, INSTRUCTIONS)

    def _progress(self, activity: str) -> None:
        self._session.progress(f"{self.name}: {activity}")

    def _of(self, side: Side) -> list[SamplerEntry]:
        return [entry for entry in self._entries if entry.side is side]
