"""One verdict for each case, from its counts, its Python calls and its times pooled over its variants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from tf_retracing.bench.compare import judge
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import Change, Verdict
from tf_retracing.bench.compare.sides import MIN_SAMPLES, Side
from tf_retracing.bench.metrics import SAMPLED, Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.case import Workload

_WORST_FIRST: tuple[Verdict, ...] = (
    "regression",
    "missing",
    "improvement",
    "unchanged",
    "new",
    "inconclusive",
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
    time_ratio: Interval | None
    memory: Verdict


def case_verdicts(before: Side, after: Side, changes: Sequence[Change]) -> list[CaseVerdict]:
    keys = sorted(before.keys() | after.keys())
    verdicts = []
    for key in keys:
        own = [change for change in changes if (change.case, change.size, change.workload) == key]
        calls = _calls_ratio(own)
        work: Verdict = "not compared" if calls is None else judge.python_calls_verdict(calls)
        time, ratio = _time(before.get(key), after.get(key), tail=judge.FALSE_ALARM_RATE / 2 / len(keys))
        counts = _worst([each.verdict for each in own if each.metric not in (*SAMPLED, Metric.PYTHON_CALLS)])
        memory = _worst([each.verdict for each in own if each.metric == Metric.MEMORY])
        verdict = _worst([*(change.verdict for change in own), work, time])
        verdicts.append(CaseVerdict(*key, verdict, counts, work, calls, time, ratio, memory))
    return verdicts


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return next((each for each in _WORST_FIRST if each in verdicts), "not compared")


def _calls_ratio(changes: Sequence[Change]) -> float | None:
    """A geometric mean, so that the bad variants' many calls don't drown the fixes'."""
    ratios = [each.ratio.estimate for each in changes if each.metric == Metric.PYTHON_CALLS and each.ratio]
    return math.exp(fmean(map(math.log, ratios))) if ratios else None


def _time(old: CaseResult | None, new: CaseResult | None, tail: float) -> tuple[Verdict, Interval | None]:
    """Each round gives one mean over the variants, so that their shared noise isn't taken for evidence."""
    if old is None or new is None or judge.why_not_comparable(old, new):
        return "not compared", None
    variants = [name for name, metric in old.cells if metric == Metric.COLD]
    samples = [[result.cell(name, Metric.COLD).samples for result in (old, new)] for name in variants]
    enough = [pair for pair in samples if min(map(len, pair)) >= MIN_SAMPLES]
    if not enough:
        return "inconclusive" if any(map(all, samples)) else "not compared", None
    was, now = (
        [fmean(map(math.log, each_round)) for each_round in zip(*side, strict=False)]
        for side in zip(*enough, strict=True)
    )
    ratio = judge.ratio_interval(
        was, now, paired=judge.are_interleaved(old, new) and len(was) == len(now), tail=tail
    )
    return judge.interval_verdict(ratio), ratio
