"""Decides what changed between two sides. docs/method.md states the rule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tf_retracing.compare.intervals import Interval, difference
from tf_retracing.compare.sides import Side
from tf_retracing.results import SAMPLED, Cell, Table

Verdict = Literal["regression", "missing", "improvement", "new", "inconclusive", "not compared", "unchanged"]

FALSE_ALARM_RATE = 0.01  # For a whole comparison, however many rows it has.
MIN_SAMPLES = 3
SMALLEST_CHANGE = math.log(1.05)
UNCHANGED_WITHIN = math.log(1.25)
# Memory growth can be zero or negative, and moves by a few megabytes with the allocator's mood.
MEMORY_OFFSET = 50e6


@dataclass(frozen=True)
class Change:
    case: str
    size: int
    variant: str
    metric: str
    before: float | None
    after: float | None
    verdict: Verdict
    reason: str = ""
    ratio: Interval | None = None


def compare(before: Side, after: Side) -> list[Change]:
    tests = sum(
        metric in SAMPLED and cell.value is not None
        for key in before.keys() & after.keys()
        for (_, metric), cell in after[key].cells.items()
    )
    tail = FALSE_ALARM_RATE / max(tests, 1)  # Bonferroni.
    changes: list[Change] = []
    for key in sorted(before.keys() | after.keys()):
        absent = Table(*key, fingerprint="")
        old, new = before.get(key, absent), after.get(key, absent)
        for variant in dict.fromkeys(name for name, _ in (*old.cells, *new.cells)):
            changes += _variant_changes(old, new, variant, tail)
    return changes


def _variant_changes(old: Table, new: Table, variant: str, tail: float) -> Iterator[Change]:
    metrics = dict.fromkeys(metric for name, metric in (*old.cells, *new.cells) if name == variant)
    reported = set()
    for metric in (metric for metric in metrics if metric != "warnings"):
        was, now = old.cell(variant, metric), new.cell(variant, metric)
        change = Change(old.case, old.size, variant, metric, was.value, now.value, "unchanged")
        if was.value is None or now.value is None:
            verdict, reason = _judge_states(was, now)
            if reason not in reported:  # One row for a failed variant, not one for each of its metrics.
                reported.add(reason)
                yield replace(change, verdict=verdict, reason=reason)
        elif metric not in SAMPLED:
            worse = now.value < was.value if metric == "correct" else now.value > was.value
            yield (
                change
                if now.value == was.value
                else replace(change, verdict="regression" if worse else "improvement")
            )
        elif obstacle := _why_not_comparable(old, new):
            yield replace(change, verdict="not compared", reason=obstacle)
        else:
            same_run = bool(old.runtime.get("run")) and old.runtime["run"] == new.runtime.get("run")
            yield _judge_samples(change, was, now, same_run, tail)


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


def _why_not_comparable(old: Table, new: Table) -> str | None:
    if old.fingerprint != new.fingerprint:
        return "the case's code differs"
    if old.machine != new.machine or any(
        old.runtime.get(k) != new.runtime.get(k) for k in ("cpu", "threads")
    ):
        return "measured on different machines"
    return None


def _judge_samples(change: Change, was: Cell, now: Cell, same_run: bool, tail: float) -> Change:
    if min(len(was.samples), len(now.samples)) < MIN_SAMPLES:
        return replace(change, verdict="inconclusive", reason=f"fewer than {MIN_SAMPLES} recorded samples")
    offset = MEMORY_OFFSET if change.metric == "memory_bytes" else 0
    old, new = ([math.log(max(offset + sample, 1e-9)) for sample in cell.samples] for cell in (was, now))
    paired = same_run and len(old) == len(new)
    interval = difference(old, new, paired=paired, tail=tail)
    verdict: Verdict = "inconclusive"
    if interval.low > SMALLEST_CHANGE:
        verdict = "regression"
    elif interval.high < -SMALLEST_CHANGE:
        verdict = "improvement"
    elif interval.low > -UNCHANGED_WITHIN and interval.high < UNCHANGED_WITHIN:
        verdict = "unchanged"
    reason = "" if paired else "rounds not interleaved, so drift can pass for a change"
    return replace(
        change, verdict=verdict, reason=reason, ratio=Interval(*(math.exp(min(x, 700)) for x in interval))
    )
