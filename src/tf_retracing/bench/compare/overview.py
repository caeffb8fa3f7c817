"""Gives each case one verdict: the worst among the rows that decide it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tf_retracing.bench.compare.change import Change
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import python_calls_verdict
from tf_retracing.bench.compare.policy import KINDS, ChangeVerdict
from tf_retracing.bench.metrics import COUNTS, Metric
from tf_retracing.bench.results import ResultKey
from tf_retracing.case import Workload

# "inconclusive" is worse than "improvement", since it may hide a regression.
WORST_FIRST: tuple[ChangeVerdict, ...] = (
    "regression",
    "missing",
    "inconclusive",
    "improvement",
    "not worse",
    "unchanged",
    "new",
    "not compared",
)


@dataclass(frozen=True)
class CaseVerdict:
    """The verdict on a case at one size, overall and for each kind of metric."""

    case: str
    size: int
    workload: Workload
    verdict: ChangeVerdict
    counts: ChangeVerdict  # This covers outputs, traces and XLA compiles.
    python_work: ChangeVerdict
    python_calls_ratio: float | None
    time: ChangeVerdict
    time_ratio: Interval | None  # The largest change among the rows whose verdict is `time`.
    memory: ChangeVerdict
    instructions: ChangeVerdict

    @property
    def key(self) -> ResultKey:
        """Return the case, size and workload that the verdict is about."""
        return self.case, self.size, self.workload


def changes_of(key: ResultKey, changes: Sequence[Change]) -> list[Change]:
    """Return the rows of one case, size and workload."""
    return [change for change in changes if change.key == key]


def case_verdicts(changes: Sequence[Change]) -> list[CaseVerdict]:
    """Return a verdict for each case, size and workload among the rows."""
    keys = dict.fromkeys(change.key for change in changes)
    return [_case_verdict(key, changes_of(key, changes)) for key in keys]


def _case_verdict(key: ResultKey, own: list[Change]) -> CaseVerdict:
    deciding = [change for change in own if change.decides]

    def worst_of(metrics: Iterable[Metric]) -> ChangeVerdict:
        return worst_verdict([change.verdict for change in deciding if change.metric in metrics])

    time = worst_of(KINDS["time"])
    timed = (row.ratio for row in deciding if row.metric in KINDS["time"] and row.verdict == time)
    time_ratio = max(filter(None, timed), key=lambda ratio: abs(math.log(ratio.estimate)), default=None)
    calls = _calls_ratio(own)
    return CaseVerdict(
        *key,
        verdict=_case_worst(deciding),
        counts=worst_of(COUNTS),
        python_work="not compared" if calls is None else python_calls_verdict(calls),
        python_calls_ratio=calls,
        time=time,
        time_ratio=time_ratio,
        memory=worst_of(KINDS["memory"]),
        instructions=worst_of(KINDS["instructions"]),
    )


def _case_worst(deciding: list[Change]) -> ChangeVerdict:
    """Return a case's worst verdict. Good counts don't clear a case whose times couldn't be compared."""
    verdict = worst_verdict([change.verdict for change in deciding])
    is_open = verdict in ("unchanged", "not worse", "improvement") and any(row.is_open for row in deciding)
    return "inconclusive" if is_open else verdict


def worst_verdict(verdicts: Sequence[ChangeVerdict]) -> ChangeVerdict:
    """Return the worst of some verdicts, or "not compared" if there are none."""
    return next((verdict for verdict in WORST_FIRST if verdict in verdicts), "not compared")


def _calls_ratio(changes: Sequence[Change]) -> float | None:
    """Return the geometric mean of the ratios of Python calls, so that every variant weighs the same."""
    ratios = [row.ratio.estimate for row in changes if row.metric == Metric.PYTHON_CALLS and row.ratio]
    return math.exp(fmean(map(math.log, ratios))) if ratios else None
