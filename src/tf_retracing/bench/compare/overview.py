"""One verdict for each case: the worst of the rows that decide it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import Change, Verdict, python_calls_verdict
from tf_retracing.bench.compare.policy import KINDS
from tf_retracing.bench.metrics import COUNTS, Metric
from tf_retracing.bench.results import ResultKey
from tf_retracing.case import Workload

# An open question outranks good news, since it may hide a regression.
WORST_FIRST: tuple[Verdict, ...] = (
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
    case: str
    size: int
    workload: Workload
    verdict: Verdict
    counts: Verdict  # Of outputs, traces and XLA compiles.
    python_work: Verdict
    python_calls_ratio: float | None
    time: Verdict
    time_ratio: Interval | None  # Of the row with that verdict that changed most.
    memory: Verdict
    instructions: Verdict

    @property
    def key(self) -> ResultKey:
        return self.case, self.size, self.workload


def changes_of(key: ResultKey, changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if change.key == key]


def case_verdicts(changes: Sequence[Change]) -> list[CaseVerdict]:
    keys = dict.fromkeys(change.key for change in changes)
    return [_case_verdict(key, changes_of(key, changes)) for key in keys]


def _case_verdict(key: ResultKey, own: list[Change]) -> CaseVerdict:
    deciding = [change for change in own if change.decides]

    def worst_of(metrics: Iterable[Metric]) -> Verdict:
        return _worst([change.verdict for change in deciding if change.metric in metrics])

    time = worst_of(KINDS["time"])
    timed = (each.ratio for each in deciding if each.metric in KINDS["time"] and each.verdict == time)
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


def _case_worst(deciding: list[Change]) -> Verdict:
    """Good counts don't clear a case while its times couldn't be compared."""
    verdict = _worst([change.verdict for change in deciding])
    is_open = verdict in ("unchanged", "not worse", "improvement") and any(each.is_open for each in deciding)
    return "inconclusive" if is_open else verdict


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return next((each for each in WORST_FIRST if each in verdicts), "not compared")


def _calls_ratio(changes: Sequence[Change]) -> float | None:
    """A geometric mean, so that the bad variants' many calls don't drown the fixes'."""
    ratios = [each.ratio.estimate for each in changes if each.metric == Metric.PYTHON_CALLS and each.ratio]
    return math.exp(fmean(map(math.log, ratios))) if ratios else None
