"""Compares every two TensorFlow versions. docs/assets/upgrade.js loads the pair that the reader picks."""

from itertools import permutations

from tf_retracing.bench.compare.change import Change
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import short_version
from tf_retracing.versions import minor_version
from tools.environments import locked_keras
from tools.site.builder import Builder
from tools.site.changes import percent_change
from tools.site.upgrade_answer import answer, case_link
from tools.site.versions_page import COMMAND, same_work_in
from tools.sources import Source, Step
from tools.upgrades import SameWork, instructions_change

_HEADINGS = ("Case", "Instructions", "Main phase", "Traces")
_CODE = {"bad": "The bad code", "fix": "The recommended fix"}


def upgrade_picker(build: Builder) -> str:
    """Store the comparison of every pair, and show the menus, set to the move from Keras 2 to the newest."""

    def render(source: Source) -> str | None:
        results = {
            # On each version, a result with instructions replaces a later one without.
            case: {
                result.tensorflow: result
                for result in source.by_version(case) + source.with_instructions(case)
            }
            for case in build.cases
        }
        latest = {
            version: result for by_version in results.values() for version, result in by_version.items()
        }
        if len(latest) < 2:
            return None
        labels = {version: _label(latest[version]) for version in sorted(latest, key=minor_version)}
        folder = f"upgrades/{build.sources.index(source)}"
        same_work = same_work_in(build, source)
        for old, new in permutations(labels, 2):
            steps = [
                (case, by_version[old], by_version[new])
                for case, by_version in results.items()
                if {old, new} <= set(by_version)
            ]
            build.files[f"{folder}/{old}-{new}.txt"] = _comparison(build, steps, same_work)
        *earlier, newest = labels
        start = next((version for version in reversed(earlier) if "Keras 2" in labels[version]), earlier[0])
        choices = (
            _select("From", labels, start) + _select("To", labels, newest) + _select("Code", _CODE, "bad")
        )
        shown = build.files[f"{folder}/{start}-{newest}.txt"]
        return (
            f'<div class="upgrade" data-folder="../{folder}" data-code="bad"><p class="choices">{choices}</p>'
            f'<div class="comparison" aria-live="polite">{shown}</div></div>'
        )

    return build.for_each_source(render, COMMAND)


def _label(result: CaseResult) -> str:
    keras = result.runtime.get("keras") or locked_keras(result.tensorflow)
    return short_version(result.tensorflow) + (f", Keras {short_version(keras)}" if keras else "")


def _select(name: str, labels: dict[str, str], chosen: str) -> str:
    options = (
        f'<option value="{value}"{" selected" if value == chosen else ""}>{label}</option>'
        for value, label in labels.items()
    )
    return f"<label>{name} <select>{''.join(options)}</select></label>"


def _comparison(build: Builder, steps: list[Step], same_work: SameWork) -> str:
    if not steps:
        return "<p>No case was measured on both.</p>"
    return answer(build, steps, same_work) + "".join(_table(build, steps, code) for code in _CODE)


def _table(build: Builder, steps: list[Step], code: str) -> str:
    rows = []
    for case, old, new in steps:
        variant = (case.first_bad if code == "bad" else case.recommended).name
        cells = [
            case_link(build, case),
            *_instructions(instructions_change(old, new, variant)),
            _traces(old, new, variant),
        ]
        rows.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    headings = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    table = f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scrolls of-{code}" tabindex="0">{table}</div>'


def _instructions(change: Change | None) -> list[str]:
    """Return the cells for a change in instructions, and for the phase that adds the most to it."""
    if change is None:
        return ["–", ""]
    if change.verdict == "unchanged":
        return [f'<span class="noise">{percent_change(change.factor)}</span>', ""]
    phase = change.main_phase
    return [percent_change(change.factor), phase.label if phase else ""]


def _traces(old: CaseResult, new: CaseResult, variant: str) -> str:
    was, now = (result.cell(variant, Metric.TRACES).value for result in (old, new))
    if was is None or now is None:
        return "–"
    return f"{now:.0f}" if was == now else f"{was:.0f} → {now:.0f}"
