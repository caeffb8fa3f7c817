"""Decides what changed between two sides. docs/method.md states the rule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tf_retracing.bench.compare.intervals import Interval, difference
from tf_retracing.bench.compare.sides import MIN_SAMPLES, Side
from tf_retracing.bench.metrics import SAMPLED, Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.case import Workload

Verdict = Literal["regression", "missing", "improvement", "new", "inconclusive", "not compared", "unchanged"]

FALSE_ALARM_RATE = 0.01  # For a whole comparison, however many rows it has.
CODE_DIFFERS = "the case's code differs"
SMALLEST_CHANGE = 1.05
UNCHANGED_WITHIN = 1.25
# Memory growth can be near zero, where a ratio means nothing.
MEMORY_OFFSET = 50e6
SMALLEST_MEMORY_CHANGE = 10e6
# Several times the widest spread that `make noise` finds between runs of the same code.
PYTHON_CALLS_TOLERANCE = 0.02


@dataclass(frozen=True)
class Change:
    case: str
    size: int
    variant: str
    metric: Metric
    before: float | None
    after: float | None
    verdict: Verdict
    reason: str = ""
    ratio: Interval | None = None
    workload: Workload = "small"


def compare(before: Side, after: Side) -> list[Change]:
    tests = sum(
        metric in SAMPLED and cell.value is not None
        for key in before.keys() & after.keys()
        for (_, metric), cell in after[key].cells.items()
    )
    tail = FALSE_ALARM_RATE / 2 / max(tests, 1)  # Bonferroni. The cases' pooled times have the other half.
    changes: list[Change] = []
    for key in sorted(before.keys() | after.keys()):
        case, size, workload = key
        absent = CaseResult(case, size, fingerprint="", workload=workload)
        old, new = before.get(key, absent), after.get(key, absent)
        for variant in dict.fromkeys(name for name, _ in (*old.cells, *new.cells)):
            changes += _variant_changes(old, new, variant, tail)
    return changes


def _variant_changes(old: CaseResult, new: CaseResult, variant: str, tail: float) -> Iterator[Change]:
    metrics = dict.fromkeys(metric for name, metric in (*old.cells, *new.cells) if name == variant)
    reported = set()
    for metric in (metric for metric in metrics if metric != Metric.WARNINGS):
        was, now = old.cell(variant, metric), new.cell(variant, metric)
        change = Change(
            old.case, old.size, variant, metric, was.value, now.value, "unchanged", workload=old.workload
        )
        if _is_optional(metric, old, new, variant) and "not measured" in (was.state, now.state):
            yield replace(
                change, verdict="not compared", reason=f"{metric.heading} measured on one side only"
            )
        elif was.value is None or now.value is None:
            verdict, reason = _judge_states(was, now)
            if reason not in reported:  # One row for a failed variant, not one for each of its metrics.
                reported.add(reason)
                yield replace(change, verdict=verdict, reason=reason)
        elif metric == Metric.PYTHON_CALLS:
            yield _judge_python_calls(change, now.value / was.value, has_same_code(old, new))
        elif metric not in SAMPLED:
            worse = now.value < was.value if metric == Metric.CORRECT else now.value > was.value
            yield (
                change
                if now.value == was.value
                else replace(change, verdict="regression" if worse else "improvement")
            )
        elif obstacle := why_not_comparable(old, new):
            yield replace(change, verdict="not compared", reason=obstacle)
        else:
            yield _judge_samples(change, was, now, are_interleaved(old, new), tail)


def _is_optional(metric: Metric, old: CaseResult, new: CaseResult, variant: str) -> bool:
    """The first release and the quick profile count no Python calls, and a run may time few variants."""
    are_counted = all(result.cell(variant, Metric.TRACES).value is not None for result in (old, new))
    return (
        bool(old.cells and new.cells) if metric == Metric.PYTHON_CALLS else metric in SAMPLED and are_counted
    )


def _judge_states(was: Cell, now: Cell) -> tuple[Verdict, str]:
    if now.state == "failed":
        return ("missing", "fails on both sides") if was.state == "failed" else ("regression", "now fails")
    if now.state == "not measured":
        return "missing", "no result on the second side"
    if was.state == "not measured":
        return "new", "no result on the first side"
    if was.state == "failed":
        return "improvement", "no longer fails"
    return "not compared", "skipped on one side or both"


def _judge_python_calls(change: Change, factor: float, same_code: bool) -> Change:
    """Unlike a time, the count can be compared between machines."""
    if not same_code:
        return replace(change, verdict="not compared", reason=CODE_DIFFERS)
    margin = 1 + PYTHON_CALLS_TOLERANCE
    ratio = Interval(factor / margin, factor, factor * margin)
    return replace(change, verdict=python_calls_verdict(factor), ratio=ratio)


def python_calls_verdict(factor: float) -> Verdict:
    margin = 1 + PYTHON_CALLS_TOLERANCE
    return "regression" if factor > margin else "improvement" if factor < 1 / margin else "unchanged"


def has_same_code(old: CaseResult, new: CaseResult) -> bool:
    """The first release's JSON doesn't say, and gets the benefit of the doubt."""
    return old.fingerprint == new.fingerprint or not (old.fingerprint and new.fingerprint)


def are_interleaved(old: CaseResult, new: CaseResult) -> bool:
    return bool(old.runtime.get("run")) and old.runtime["run"] == new.runtime.get("run")


def why_not_comparable(old: CaseResult, new: CaseResult) -> str | None:
    if not has_same_code(old, new):
        return CODE_DIFFERS
    if old.machine != new.machine or any(
        old.runtime.get(k) != new.runtime.get(k) for k in ("cpu", "threads")
    ):
        return "measured on different machines"
    return None


def _judge_samples(change: Change, was: Cell, now: Cell, same_run: bool, tail: float) -> Change:
    if min(len(was.samples), len(now.samples)) < MIN_SAMPLES:
        return replace(change, verdict="inconclusive", reason=f"fewer than {MIN_SAMPLES} recorded samples")
    offset = MEMORY_OFFSET if change.metric == Metric.MEMORY else 0
    old, new = ([math.log(max(offset + sample, 1e-9)) for sample in cell.samples] for cell in (was, now))
    paired = same_run and len(old) == len(new)
    interval = ratio_interval(old, new, paired=paired, tail=tail)
    verdict = interval_verdict(interval)
    if (
        offset
        and verdict != "inconclusive"
        and abs((now.value or 0) - (was.value or 0)) < SMALLEST_MEMORY_CHANGE
    ):
        verdict = "unchanged"
    reason = "" if paired else "rounds not interleaved, so drift can pass for a change"
    return replace(change, verdict=verdict, reason=reason, ratio=interval)


def ratio_interval(old: Sequence[float], new: Sequence[float], *, paired: bool, tail: float) -> Interval:
    """From the logarithms of two sets of samples."""
    return Interval(*(math.exp(min(x, 700)) for x in difference(old, new, paired=paired, tail=tail)))


def interval_verdict(ratio: Interval) -> Verdict:
    if ratio.low > SMALLEST_CHANGE:
        return "regression"
    if ratio.high < 1 / SMALLEST_CHANGE:
        return "improvement"
    return (
        "unchanged" if ratio.low > 1 / UNCHANGED_WITHIN and ratio.high < UNCHANGED_WITHIN else "inconclusive"
    )
