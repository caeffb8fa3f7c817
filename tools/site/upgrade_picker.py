"""Compares every two TensorFlow versions. docs/assets/upgrade.js loads the pair that the reader picks."""

from itertools import permutations

from tf_retracing.bench.compare.judge import python_calls_verdict
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import short_version
from tf_retracing.versions import minor_version
from tools.environments import locked_keras
from tools.site.builder import Builder
from tools.site.upgrade_answer import answer, case_link, change_text, percent_change, signed
from tools.site.versions_page import COMMAND
from tools.sources import Source, Step
from tools.upgrades import memory_change, time_change

_HEADINGS = ("Case", "Cold time", "Traces", "Python calls", "Memory growth")
_CODE = {"bad": "The bad code", "fix": "The recommended fix"}


def upgrade_picker(build: Builder) -> str:
    """Store the comparison of every pair, and show the menus, set to the move from Keras 2 to the newest."""

    def render(source: Source) -> str | None:
        results = {
            case: {result.tensorflow: result for result in source.by_version(case)} for case in build.cases
        }
        latest = {
            version: result for by_version in results.values() for version, result in by_version.items()
        }
        if len(latest) < 2:
            return None
        labels = {version: _label(latest[version]) for version in sorted(latest, key=minor_version)}
        folder = f"upgrades/{build.sources.index(source)}"
        for old, new in permutations(labels, 2):
            steps = [
                (case, by_version[old], by_version[new])
                for case, by_version in results.items()
                if {old, new} <= set(by_version)
            ]
            build.files[f"{folder}/{old}-{new}.txt"] = _comparison(build, steps)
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


def _comparison(build: Builder, steps: list[Step]) -> str:
    if not steps:
        return "<p>No case was measured on both.</p>"
    return answer(build, steps) + "".join(_table(build, steps, code) for code in _CODE)


def _table(build: Builder, steps: list[Step], code: str) -> str:
    rows = []
    for case, old, new in steps:
        variant = (case.first_bad if code == "bad" else case.recommended).name
        cells = [
            case_link(build, case),
            *(cell(old, new, variant) for cell in (_time, _traces, _calls, _memory)),
        ]
        rows.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    headings = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    table = f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scrolls of-{code}" tabindex="0">{table}</div>'


def _marked(text: str, is_noise: bool) -> str:
    return f'<span class="noise">≈ {text}</span>' if is_noise else text


def _time(old: CaseResult, new: CaseResult, variant: str) -> str:
    change = time_change(old, new, variant)
    return _marked(change_text(change), change.is_noise) if change else "–"


def _traces(old: CaseResult, new: CaseResult, variant: str) -> str:
    was, now = (result.cell(variant, Metric.TRACES).value for result in (old, new))
    if was is None or now is None:
        return "–"
    return f"{now:.0f}" if was == now else f"{was:.0f} → {now:.0f}"


def _calls(old: CaseResult, new: CaseResult, variant: str) -> str:
    was, now = (result.cell(variant, Metric.PYTHON_CALLS).value for result in (old, new))
    if not (was and now):
        return "–"
    return _marked(percent_change(now / was), python_calls_verdict(now / was) == "unchanged")


def _memory(old: CaseResult, new: CaseResult, variant: str) -> str:
    change = memory_change(old, new, variant)
    return _marked(signed(round(change.bytes / 1e6), " MB"), change.is_noise) if change else "–"
