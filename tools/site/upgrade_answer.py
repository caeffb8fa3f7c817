"""The sentences that say what a move from one TensorFlow version to another changes."""

import html
import math

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import seconds, short_version
from tools.site.builder import Builder
from tools.sources import Step, in_shared_rounds
from tools.upgrades import TimeChange, build_cost, exact_change, memory_change, pooled, time_change

ONE_TRACE = "python_scalars"


def answer(build: Builder, steps: list[Step]) -> str:
    """As HTML: first on tracing, and then on what else changed."""
    others = [_compiles(build, steps), _counts(build, steps), _memory(build, steps)]
    items = "".join(f"<li>{text}</li>" for text in others if text)
    return f'<p class="answer">{_tracing(steps)} {_one_trace(steps)}</p><ul>{items}</ul>'


def case_link(build: Builder, case: CaseInfo) -> str:
    return f'<a href="../cases/{case.name}/">{html.escape(build.stories[case.name].title)}</a>'


def signed(value: int, unit: str = "") -> str:
    return f"{value:+d}{unit}".replace("-", "\N{MINUS SIGN}") if value else f"0{unit}"


def change_text(change: TimeChange) -> str:
    text = signed(round(100 * (change.factor - 1)), "%")
    if not change.interval:
        return text
    low, _, high = (100 * (end - 1) for end in change.interval)
    return f"{text} ({signed(math.floor(low))} to {signed(math.ceil(high))})"


def _work(case: CaseInfo, result: CaseResult) -> tuple[float, float]:
    traces, compiles = (
        result.cell(case.first_bad.name, m).value for m in (Metric.TRACES, Metric.XLA_COMPILES)
    )
    return traces or 0, compiles or 0


def _tracing(steps: list[Step]) -> str:
    """From the bad variants that trace as often on both sides, and compile nothing."""
    changes = [
        change
        for case, old, new in steps
        if not case.calls  # One costly graph is not retracing.
        if _work(case, old) == _work(case, new) and _work(case, new)[0] > 1 and not _work(case, new)[1]
        if (change := time_change(old, new, case.first_bad.name)) and change.interval
    ]
    before, after = (short_version(result.tensorflow) for result in steps[0][1:])
    if not (overall := pooled(changes)):
        return f"Too few cases were timed in pairs on {before} and {after} to say whether tracing is faster."
    direction = "slower" if overall.factor > 1 else "faster"
    verdict = f"Tracing is {direction} on {after} than on {before}"
    if overall.is_noise:
        verdict = f"Tracing on {after} is within the noise of {before}"
    return (
        f"<strong>{verdict}.</strong> The time changes by {change_text(overall)}, "
        f"over the {len(changes)} cases whose bad code retraces as often on both."
    )


def _one_trace(steps: list[Step]) -> str:
    for case, *results in (step for step in steps if step[0].name == ONE_TRACE):
        costs = [(build_cost(case, each).value, each) for each in in_shared_rounds(results)]
        known = [f"{seconds(cost)} on {short_version(each.tensorflow)}" for cost, each in costs if cost]
        if len(known) == len(results):
            change = time_change(results[0], results[1], case.first_bad.name)
            doubt = "" if change and not change.is_noise else ", a difference that may be noise"
            return f"One trace of a small function takes {' and '.join(known)}{doubt}."
    return ""


def _compiles(build: Builder, steps: list[Step]) -> str:
    changes = {
        case: change
        for case, old, new in steps
        if _work(case, old)[1] == _work(case, new)[1] > 0
        if (change := time_change(old, new, case.first_bad.name))
    }
    parts = [
        f"{case_link(build, case)}, {change_text(change)}{', which may be noise' if change.is_noise else ''}"
        for case, change in changes.items()
    ]
    return f"<strong>XLA.</strong> The time of the same compiles: {'; '.join(parts)}." if parts else ""


def _counts(build: Builder, steps: list[Step]) -> str:
    changed = [
        case_link(build, case)
        for case, old, new in steps
        if any(exact_change(old, new, variant.name) for variant in case.variants)
    ]
    where = f'<a href="#where-behaviour-changed">differ</a> in: {"; ".join(changed)}'
    return f"<strong>Counts and outputs</strong> {where if changed else 'are the same'}."


def _memory(build: Builder, steps: list[Step]) -> str:
    changes = [
        (case, role, change)
        for case, old, new in steps
        if old.shares_a_run_with(new)
        for role, variant in (("bad code", case.first_bad), ("fix", case.recommended))
        if (change := memory_change(old, new, variant.name))
    ]
    parts = [
        f"{case_link(build, case)} ({role}), {signed(round(change.bytes / 1e6), ' MB')}"
        for case, role, change in changes
        if not change.is_noise
    ]
    if not changes:
        return ""
    outcome = f"differs in: {'; '.join(parts)}" if parts else "shows no change beyond the noise"
    return f"<strong>Memory</strong> {outcome}."
