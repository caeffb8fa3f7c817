"""Says in sentences what a move from one TensorFlow version to another changes.

Each case's own figures are in the table below the sentences, so the sentences only name the cases.
"""

import html
import math

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import short_version
from tools.site.builder import Builder
from tools.sources import Step
from tools.upgrades import TimeChange, exact_change, memory_change, pooled, time_change


def answer(build: Builder, steps: list[Step]) -> str:
    """Return HTML that says whether tracing got faster, and then what else changed."""
    others = [_compiles(build, steps), _counts(build, steps), _memory(build, steps)]
    items = "".join(f"<li>{text}</li>" for text in others if text)
    return f'<p class="answer">{_tracing(steps)}</p><ul>{items}</ul>'


def case_link(build: Builder, case: CaseInfo) -> str:
    """Return an HTML link from the versions page to a case's page."""
    return f'<a href="../cases/{case.name}/">{html.escape(build.stories[case.name].title)}</a>'


def signed(value: int, unit: str = "") -> str:
    """Format a change with its sign."""
    return f"{value:+d}{unit}".replace("-", "\N{MINUS SIGN}") if value else f"0{unit}"


def percent_change(factor: float) -> str:
    """Format a factor such as 1.2 as "+20%"."""
    return signed(round(100 * (factor - 1)), "%")


def change_text(change: TimeChange) -> str:
    """Format a change in percent, with its confidence interval if it has one."""
    text = percent_change(change.factor)
    if not change.interval:
        return text
    low, _, high = (100 * (end - 1) for end in change.interval)
    return f"{text} ({signed(math.floor(low))} to {signed(math.ceil(high))})"


def _work(case: CaseInfo, result: CaseResult) -> tuple[float, float]:
    """Return the traces and the XLA compiles of the case's bad variant."""
    traces, compiles = (
        result.cell(case.first_bad.name, metric).value for metric in (Metric.TRACES, Metric.XLA_COMPILES)
    )
    return traces or 0, compiles or 0


def _tracing(steps: list[Step]) -> str:
    """Judge tracing's speed by the bad variants that compile nothing and trace as often on both sides."""
    changes = [
        change
        for case, old, new in steps
        if not case.calls  # One costly graph is not retracing.
        if _work(case, old) == _work(case, new) and _work(case, new)[0] > 1 and not _work(case, new)[1]
        if (change := time_change(old, new, case.first_bad.name)) and change.interval
    ]
    before, after = (short_version(result.tensorflow) for result in steps[0][1:])
    if not (overall := pooled(changes)):
        return f"Too few cases were timed together on {before} and {after} to say whether tracing is faster."
    direction = "slower" if overall.factor > 1 else "faster"
    verdict = f"Tracing is {direction} on {after} than on {before}"
    if overall.is_noise:
        verdict = f"Tracing shows no clear change from {before} to {after}"
    return (
        f"<strong>{verdict}.</strong> The time changes by {change_text(overall)}, "
        f"on average over the {len(changes)} cases whose bad code traces equally often on both versions."
    )


def _compiles(build: Builder, steps: list[Step]) -> str:
    """Name the cases whose bad variant makes the same XLA compiles, by how their time changed."""
    cases: dict[str, list[str]] = {}
    for case, old, new in steps:
        change = time_change(old, new, case.first_bad.name)
        if change and _work(case, old)[1] == _work(case, new)[1] > 0:
            direction = "take longer" if change.factor > 1 else "take less time"
            verdict = "show no clear change" if change.is_noise else direction
            cases.setdefault(verdict, []).append(case_link(build, case))
    return " ".join(
        f"<strong>XLA's compiles</strong> {verdict} in: {'; '.join(links)}."
        for verdict, links in cases.items()
    )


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
        (case, change)
        for case, old, new in steps
        if old.shares_a_run_with(new)
        for variant in (case.first_bad, case.recommended)
        if (change := memory_change(old, new, variant.name))
    ]
    if not changes:
        return ""
    changed = dict.fromkeys(case_link(build, case) for case, change in changes if not change.is_noise)
    outcome = f"differs in: {'; '.join(changed)}" if changed else "shows no clear change"
    return f"<strong>Memory</strong> {outcome}."
