"""Writes the generated parts of the page that compares TensorFlow versions."""

import math
from itertools import pairwise

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import markdown, seconds, short_version
from tf_retracing.versions import minor_version
from tools.site.builder import Builder
from tools.site.line_charts import unit_costs
from tools.site.upgrade_answer import percent_change
from tools.sources import Source, chart_provenance, in_shared_rounds
from tools.upgrades import TimeChange, build_cost, exact_change, hit_cost, time_change

COMMAND = "make bench TF=all"
FULL_TINT = 2  # A change by this factor gets the strongest colour.


def _columns(build: Builder, source: Source) -> list[CaseResult]:
    """Return one result for each version that any case was measured on, oldest first."""
    results = {result.tensorflow: result for case in build.cases for result in source.by_version(case)}
    return [results[version] for version in sorted(results, key=minor_version)]


def heat_map(build: Builder, role: str) -> str:
    """Tabulate how each release changed the cold time of every "bad" variant or recommended "fix"."""

    def render(source: Source) -> str | None:
        columns = [column for column in _columns(build, source) if column.sample_count]
        if len(columns) < 2:
            return None
        steps = list(pairwise(column.tensorflow for column in columns))
        rows = [["Case", *(short_version(new) for _, new in steps)]]
        for case in build.cases:
            variant = case.first_bad if role == "bad" else case.recommended
            timed = {result.tensorflow: result for result in source.timed(case)}
            changes = [
                time_change(timed[old], timed[new], variant.name) if {old, new} <= timed.keys() else None
                for old, new in steps
            ]
            if any(changes):
                rows.append([build.link(case), *map(_tinted, changes)])
        return markdown(rows, left=1)

    return build.for_each_source(render, COMMAND)


def _tinted(change: TimeChange | None) -> str:
    if change is None:
        return "–"
    text = percent_change(change.factor)
    if change.is_noise:
        return f'<span class="noise">{text}</span>'
    strength = min(abs(math.log(change.factor, FULL_TINT)), 1)
    kind = "slower" if change.factor > 1 else "faster"
    return f'<span class="{kind}" style="--tint:{strength:.2f}">{text}</span>'


def unit_cost(build: Builder, case_name: str, kind: str) -> str:
    """Chart the time of one "cache hit", or of the "trace" or "compile" that the bad variant repeats."""
    case = find_case(case_name)

    def render(source: Source) -> str | None:
        results = in_shared_rounds(source.timed(case))
        cells = [(hit_cost if kind == "cache hit" else build_cost)(case, result) for result in results]
        costs = {
            short_version(result.tensorflow): cell.value
            for result, cell in zip(results, cells, strict=True)
            if cell.value
        }
        if len(costs) < 2:
            return None
        *_, newest = costs
        on = {version: f"{seconds(cost)} on {version}" for version, cost in costs.items()}
        sentence = f"One {kind} takes **{on[newest]}**."
        alt = f"One {kind} takes {', '.join(on.values())}."
        chart = build.chart(unit_costs(results, cells, f"One {kind}"), alt)
        return f"{sentence}\n\n{chart}\n\n{chart_provenance(results)}"

    return build.for_each_source(render, f"{COMMAND} CASES={case.name}")


def behaviour_changes(build: Builder) -> str:
    """Tabulate the counts and outputs that differ from one measured version to the next."""

    def render(source: Source) -> str | None:
        if len(_columns(build, source)) < 2:
            return None
        rows = []
        steps = sorted(source.steps(build.cases), key=lambda step: minor_version(step[2].tensorflow))
        for case, old, new in steps:
            variants: dict[str, list[str]] = {}
            for variant in case.variants:
                if change := exact_change(old, new, variant.name):
                    variants.setdefault(change, []).append(f"`{variant.name}`")
            for change, names in variants.items():
                rows.append([_step(old, new), f"{build.link(case)}: {', '.join(names)}", change])
        return markdown([["Versions", "Where", "What changed"], *rows], left=3) if rows else "None."

    return build.for_each_source(render, COMMAND)


def _step(old: CaseResult, new: CaseResult) -> str:
    return f"{short_version(old.tensorflow)}&nbsp;→&nbsp;{short_version(new.tensorflow)}"
