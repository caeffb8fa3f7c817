"""Collects the readings of variants, round by round, until there are enough.

A reading is what one job measured. A round takes one sample of each variant that still needs one. A sample
has up to two stages: the cold pass, and then the steady passes. A side is a Python and the code it imports.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

from tf_retracing.bench.measure.cores import CORES, idlest_core
from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS, JobFailed, Side
from tf_retracing.bench.measure.together import Answer, Participant, in_turn, together
from tf_retracing.bench.metrics import Metric, Timing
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
        """Return the unsettled figures that may have another round."""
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
        """Run a counting job for each entry. `job` is "count", "calls" or "instructions".

        These jobs aren't timed, so several can run at once.
        """

        def ask(entry: SamplerEntry) -> tuple[SamplerEntry, Answer]:
            request = {**entry.subject, "job": job, "shared": str(entry.side.scratch)}
            try:
                return entry, entry.side.ask(request, self._timeout)
            except (Skipped, JobFailed) as error:
                return entry, error

        remaining = [entry for entry in entries if entry not in self.dropped]
        may_share_a_gpu = any(entry.side.timing == Timing.WHOLE_MACHINE for entry in remaining)
        with ThreadPool(1 if may_share_a_gpu else CORES) as pool:
            for entry, outcome in pool.imap(ask, remaining):
                self._note(entry, outcome)
                self._progress(f"counting: {entry.variant}")

    def time(
        self,
        samples: Mapping[SamplerEntry, int],
        *,
        steady: bool,
        budget: SamplingBudget | None = None,
        core: int | None = None,
    ) -> None:
        """Take each entry's number of samples, then more of the unsettled ones while the budget lasts.

        Once an entry or the steady stage is left out of a round, it is left out of all later rounds. So
        samples with the same index were always taken together.
        """
        started, entries = time.monotonic(), list(samples)
        for done in count():
            unsettled = budget.affordable(done, time.monotonic() - started) if budget and done else ()
            further = {figure.entry for figure in unsettled}
            entries = [
                entry
                for entry in reversed(entries)  # This way no entry always starts first.
                if entry not in self.dropped and (done < samples[entry] or entry in further)
            ]
            if not entries:
                return
            for_steady = {figure.entry for figure in unsettled if figure.metric == Metric.STEADY}
            steady = steady and any(done < samples[entry] or entry in for_steady for entry in entries)
            self._take_round(entries, steady, core)
            self._progress(f"sample {done + 1}")

    def cells(self, entry: SamplerEntry, metrics: Iterable[Metric] = Metric) -> dict[Metric, Cell]:
        """Return an entry's readings as one `Cell` of results for each metric that was measured."""
        if entry in self.dropped:
            state = Cell("skipped" if isinstance(self.dropped[entry], Skipped) else "failed")
            return dict.fromkeys(metrics, state)
        values = {metric: self._values(entry, metric) for metric in metrics}
        cells = {metric: Cell.of(found) for metric, found in values.items() if found}
        if Metric.COLD in cells:
            cells[Metric.COLD] = cells[Metric.COLD].split_like(*self._values(entry, "phases"))
        return cells

    def _take_round(self, entries: list[SamplerEntry], steady: bool, core: int | None) -> None:
        participants = {
            entry: Participant(entry.side, entry.subject, self._expected(entry, entries)) for entry in entries
        }
        if entries[0].side.timing == Timing.PAIRED:
            outcomes = together(
                participants, idlest_core() if core is None else core, self._timeout, steady=steady
            )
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
