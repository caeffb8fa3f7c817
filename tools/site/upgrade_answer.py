"""Says in sentences what a move from one TensorFlow version to another changes.

Each case's own figures are in the table below the sentences, so the sentences only name the cases.
"""

import html

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.headline import more_or_fewer
from tf_retracing.bench.compare.judge import instructions_verdict
from tf_retracing.bench.compare.policy import THRESHOLD
from tf_retracing.bench.text import percent, short_version
from tf_retracing.recording.phases import Phase
from tools.site.builder import Builder
from tools.site.changes import percent_change
from tools.sources import Step
from tools.upgrades import SameWork, exact_change


def answer(build: Builder, steps: list[Step], same_work: SameWork) -> str:
    """Return HTML that says how the cost of tracing changed, and then what else changed."""
    old, new = (result.tensorflow for result in steps[0][1:])
    is_counted = {old, new} <= set(same_work.versions)
    factors = {
        phase: factor for phase in Phase if is_counted and (factor := same_work.factor(phase, old, new))
    }
    tracing = _tracing(factors.pop(Phase.TRACING, None), short_version(old), short_version(new))
    items = "".join(f"<li>{text}</li>" for text in (_other_phases(factors), _counts(build, steps)) if text)
    return f'<p class="answer">{tracing}</p><ul>{items}</ul>'


def case_link(build: Builder, case: CaseInfo) -> str:
    """Return an HTML link from the versions page to a case's page."""
    return f'<a href="../cases/{case.name}/">{html.escape(build.stories[case.name].title)}</a>'


def _is_unchanged(factor: float) -> bool:
    return instructions_verdict(factor, THRESHOLD) == "unchanged"


def _tracing(factor: float | None, before: str, after: str) -> str:
    if factor is None:
        return f"Tracing can't be compared on {before} and {after}, for lack of counts of instructions."
    if _is_unchanged(factor):
        within = percent(THRESHOLD)
        return (
            f"<strong>Tracing runs as many instructions on {after} as on {before}</strong>, within {within}."
        )
    link = "as" if factor >= 2 else "than"
    return (
        f"<strong>Tracing runs {more_or_fewer(factor)} instructions on {after} {link} on {before}.</strong>"
    )


def _other_phases(factors: dict[Phase, float]) -> str:
    if not factors:
        return ""
    changed = [
        f"{phase.label} {percent_change(factor)}"
        for phase, factor in sorted(factors.items(), key=lambda item: -abs(item[1] - 1))
        if not _is_unchanged(factor)
    ]
    outcome = f"change: {', '.join(changed)}" if changed else f"stay within {percent(THRESHOLD)}"
    return f'<strong><a href="#each-phase-over-the-releases">Other phases</a></strong> {outcome}.'


def _counts(build: Builder, steps: list[Step]) -> str:
    changed = [
        case_link(build, case)
        for case, old, new in steps
        if any(exact_change(old, new, variant.name) for variant in case.variants)
    ]
    where = f'<a href="#where-behaviour-changed">differ</a> in: {"; ".join(changed)}'
    return f"<strong>Counts and outputs</strong> {where if changed else 'are the same'}."
