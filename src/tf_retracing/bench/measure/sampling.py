"""Collects the readings of variants, round by round, until there are enough."""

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

OVERTIME = 3  # Giving up on what looks like a regression would let it pass, so that gets so many budgets.
_ABOUT_AS_FAST = 1.25


@dataclass(frozen=True)
class Entry:
    """A variant on a side."""

    side: Side
    case: str  # The name of one of the suite's, or the path of a user's.
    variant: str
    size: int
    workload: Workload = "small"

    @property
    def subject(self) -> Message:
        return {"case": self.case, "variant": self.variant, "size": self.size, "workload": self.workload}


class Question(NamedTuple):
    """A figure that still lacks a verdict."""

    entry: Entry
    metric: Metric
    looks_worse: bool


@dataclass(frozen=True)
class SamplingBudget:
    """What may be spent on settling verdicts. It lasts until both the seconds and the rounds are used up."""

    seconds: float
    rounds: int
    unsettled: Callable[[], Collection[Question]]

    def affordable(self, rounds_done: int, seconds_spent: float) -> Collection[Question]:
        if rounds_done < self.rounds or seconds_spent < self.seconds:
            return self.unsettled()
        if seconds_spent < OVERTIME * self.seconds:
            return [question for question in self.unsettled() if question.looks_worse]
        return ()


class Sampler:
    """An entry that is skipped, crashes or hangs drops out, and the rest carry on."""

    def __init__(
        self, timeout: float = DEFAULT_TIMEOUT_SECONDS, progress: Callable[[str], None] = lambda stage: None
    ) -> None:
        self._timeout, self._progress = timeout, progress
        self.readings: dict[Entry, list[Reading]] = defaultdict(list)
        self.dropped: dict[Entry, Skipped | JobFailed] = {}

    def count(self, entries: Iterable[Entry], job: str) -> None:
        """Run the job "count", "calls" or "instructions". None is timed, so several run at once."""

        def ask(entry: Entry) -> tuple[Entry, Answer]:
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
        samples: Mapping[Entry, int],
        *,
        steady: bool,
        budget: SamplingBudget | None = None,
        core: int | None = None,
    ) -> None:
        """Take each entry's number of samples, then more of the unsettled ones while the budget lasts.

        What is left out of one round, an entry or the steady lap, is left out of the rest. So samples with
        one index were taken together.
        """
        started, entries = time.monotonic(), list(samples)
        for done in count():
            questions = budget.affordable(done, time.monotonic() - started) if budget and done else ()
            further = {question.entry for question in questions}
            entries = [
                entry
                for entry in reversed(entries)  # So that none always starts first.
                if entry not in self.dropped and (done < samples[entry] or entry in further)
            ]
            if not entries:
                return
            for_steady = {question.entry for question in questions if question.metric == Metric.STEADY}
            steady = steady and any(done < samples[entry] or entry in for_steady for entry in entries)
            self._take_round(entries, steady, core)
            self._progress(f"sample {done + 1}")

    def cells(self, entry: Entry, metrics: Iterable[Metric] = Metric) -> dict[Metric, Cell]:
        if entry in self.dropped:
            state = Cell("skipped" if isinstance(self.dropped[entry], Skipped) else "failed")
            return dict.fromkeys(metrics, state)
        values = {metric: self._values(entry, metric) for metric in metrics}
        cells = {metric: Cell.of(found) for metric, found in values.items() if found}
        if Metric.COLD in cells:
            cells[Metric.COLD] = cells[Metric.COLD].split_like(*self._values(entry, "phases"))
        return cells

    def _take_round(self, entries: list[Entry], steady: bool, core: int | None) -> None:
        entrants = {
            each: Participant(each.side, each.subject, self._expected(each, entries)) for each in entries
        }
        if entries[0].side.timing == Timing.PAIRED:
            outcomes = together(
                entrants, idlest_core() if core is None else core, self._timeout, steady=steady
            )
        else:
            outcomes = in_turn(entrants, self._timeout, steady=steady)
        for entry, outcome in outcomes.items():
            self._note(entry, outcome)

    def _expected(self, entry: Entry, entries: list[Entry]) -> dict[Metric, float]:
        """Sides that are about as fast get as many turns, so that each one's lie beside the other's."""
        expected = {}
        for metric, own in self._last_laps(entry).items():
            slowest = max(self._last_laps(each)[metric] for each in entries if each.variant == entry.variant)
            expected[metric] = slowest if slowest < _ABOUT_AS_FAST * own else own
        return expected

    def _last_laps(self, entry: Entry) -> dict[Metric, float]:
        return next((each["laps"] for each in reversed(self.readings[entry]) if "laps" in each), {})

    def _values(self, entry: Entry, name: str) -> list[Any]:
        return [reading[name] for reading in self.readings[entry] if name in reading]

    def _note(self, entry: Entry, outcome: Answer) -> None:
        if isinstance(outcome, Exception):
            self.dropped[entry] = outcome
        else:
            self.readings[entry].append(outcome)
