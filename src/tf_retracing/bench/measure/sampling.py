"""Collects the readings of variants, round by round, until there are enough.

A reading is what one job measured. A round takes one sample of each variant that still needs one. A sample
has up to two stages: the cold pass, and then the steady passes. A side is a Python and the code it imports.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any, NamedTuple

from tf_retracing.bench.measure.cores import CORES, idlest_cores
from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS, JobFailed, Side
from tf_retracing.bench.measure.together import Answer, Participant, in_turn, together
from tf_retracing.bench.metrics import PHASED, Metric, Timing
from tf_retracing.bench.results import Cell
from tf_retracing.case import Workload

# A figure that looks like a regression may use this many times the budget. Giving up would let it pass.
OVERTIME = 3
_ABOUT_AS_FAST = 1.25  # Sides whose CPU times are within this factor get equally many turns.


@dataclass(frozen=True)
class SamplerEntry:
    """A variant of a case, at one size of one workload, on one side."""

    side: Side
    case: str  # The name of one of the suite's cases, or the path of a user's.
    variant: str
    size: int
    workload: Workload = "small"

    @property
    def subject(self) -> Message:
        """Return the fields that tell a job what to measure."""
        return {"case": self.case, "variant": self.variant, "size": self.size, "workload": self.workload}


class UnsettledFigure(NamedTuple):
    """A figure that needs more samples to get a verdict."""

    entry: SamplerEntry
    metric: Metric
    looks_worse: bool


@dataclass(frozen=True)
class SamplingBudget:
    """The limit on extra samples for unsettled figures.

    The budget runs out once `seconds` have passed and `rounds` have been taken. Both count from the first
    round, so they include the samples that are always taken.
    """

    seconds: float
    rounds: int
    unsettled: Callable[[], Collection[UnsettledFigure]]

    def affordable(self, rounds_done: int, seconds_spent: float) -> Collection[UnsettledFigure]:
        """Return the unsettled figures whose samples may be doubled."""
        if rounds_done < self.rounds or seconds_spent < self.seconds:
            return self.unsettled()
        if seconds_spent < OVERTIME * self.seconds:
            return [figure for figure in self.unsettled() if figure.looks_worse]
        return ()


class Sampler:
    """Collects readings. An entry that is skipped, crashes or hangs drops out, and the rest carry on."""

    def __init__(
        self, timeout: float = DEFAULT_TIMEOUT_SECONDS, progress: Callable[[str], None] = lambda line: None
    ) -> None:
        self._timeout, self._progress = timeout, progress
        self.readings: dict[SamplerEntry, list[Reading]] = defaultdict(list)
        self.dropped: dict[SamplerEntry, Skipped | JobFailed] = {}

    def count(self, entries: Iterable[SamplerEntry], job: str) -> None:
        """Run a counting job for each entry. `job` is "count", "calls", "rehearse" or "instructions".

        These jobs aren't timed, so several can run at once. Each is told of a core that no other is using.
        """
        remaining = [entry for entry in entries if entry not in self.dropped]
        may_share_a_gpu = any(entry.side.timing == Timing.WHOLE_MACHINE for entry in remaining)
        free_cores: SimpleQueue[int] = SimpleQueue()
        for core in idlest_cores()[: 1 if may_share_a_gpu else CORES]:
            free_cores.put(core)

        def ask(entry: SamplerEntry) -> tuple[SamplerEntry, Answer]:
            core = free_cores.get()
            request = {**entry.subject, "job": job, "shared": str(entry.side.scratch), "core": core}
            try:
                return entry, entry.side.ask(request, self._timeout)
            except (Skipped, JobFailed) as error:
                return entry, error
            finally:
                free_cores.put(core)

        with ThreadPool(free_cores.qsize()) as pool:
            for entry, outcome in pool.imap(ask, remaining):
                self._note(entry, outcome)
                self._progress(f"counting: {entry.variant}")

    def time(
        self,
        entries: Iterable[SamplerEntry],
        rounds: int,
        *,
        steady: bool,
        budget: SamplingBudget | None = None,
    ) -> None:
        """Take `rounds` samples of each entry. While the budget lasts, double those of the unsettled ones.

        Once an entry or the steady stage is left out of a round, it is left out of all later rounds. So
        samples with the same index were always taken together.
        """
        started, done, remaining = time.monotonic(), 0, list(entries)
        while remaining := [entry for entry in reversed(remaining) if entry not in self.dropped]:
            self._take_round(remaining, steady)  # In reverse each time, so that no entry always starts first.
            done += 1
            self._progress(f"sample {done}")
            if done == rounds:  # Every look at the verdicts uses up some of the allowed chance of error.
                unsettled = budget.affordable(done, time.monotonic() - started) if budget else ()
                remaining = [entry for entry in remaining if entry in {figure.entry for figure in unsettled}]
                steady = steady and any(figure.metric == Metric.STEADY for figure in unsettled)
                rounds *= 2

    def cells(self, entry: SamplerEntry, metrics: Iterable[Metric] = Metric) -> dict[Metric, Cell]:
        """Return an entry's readings as one `Cell` of results for each metric that was measured."""
        if entry in self.dropped:
            state = Cell("skipped" if isinstance(self.dropped[entry], Skipped) else "failed")
            return dict.fromkeys(metrics, state)
        values = {metric: self._values(entry, metric) for metric in metrics}
        cells = {metric: Cell.of(found) for metric, found in values.items() if found}
        for metric in cells.keys() & {Metric.COLD, Metric.STEADY}:
            waits = (waiting[metric] for waiting in self._values(entry, "waiting") if metric in waiting)
            cells[metric] = replace(cells[metric], waits=tuple(waits))
        for metric in cells.keys() & set(PHASED):
            cells[metric] = cells[metric].split_like(*self._values(entry, "phases"))
        return cells

    def _take_round(self, entries: list[SamplerEntry], steady: bool) -> None:
        participants = {
            entry: Participant(entry.side, entry.subject, self._expected(entry, entries)) for entry in entries
        }
        if entries[0].side.timing == Timing.PAIRED:
            outcomes = together(participants, idlest_cores()[0], self._timeout, steady=steady)
        else:
            outcomes = in_turn(participants, self._timeout, steady=steady)
        for entry, outcome in outcomes.items():
            self._note(entry, outcome)

    def _expected(self, entry: SamplerEntry, entries: list[SamplerEntry]) -> dict[Metric, float]:
        """Return the CPU seconds to expect in each stage, which decide how many turns an entry gets.

        Sides that are about as fast get the same figure, so that their turns alternate under equal noise.
        """
        expected = {}
        for metric, own in self._last_cpu_seconds(entry).items():
            sides = (other for other in entries if other.variant == entry.variant)
            slowest = max(self._last_cpu_seconds(other)[metric] for other in sides)
            expected[metric] = slowest if slowest < _ABOUT_AS_FAST * own else own
        return expected

    def _last_cpu_seconds(self, entry: SamplerEntry) -> dict[Metric, float]:
        return next(reversed(self._values(entry, "cpu_seconds")), {})

    def _values(self, entry: SamplerEntry, name: str) -> list[Any]:
        return [reading[name] for reading in self.readings[entry] if name in reading]

    def _note(self, entry: SamplerEntry, outcome: Answer) -> None:
        if isinstance(outcome, Exception):
            self.dropped[entry] = outcome
        else:
            self.readings[entry].append(outcome)
