"""The generated parts of the page that compares TensorFlow versions."""

import math
from collections.abc import Callable

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import markdown, seconds, short_version
from tf_retracing.versions import minor_version
from tools.site.builder import Builder
from tools.site.line_charts import unit_costs
from tools.sources import Source, in_shared_rounds, provenance
from tools.upgrades import TimeChange, build_cost, exact_change, hit_cost, time_change

COMMAND = "make bench TF=all"
FULL_TINT = 3  # Times as slow or as fast.


def _columns(build: Builder, source: Source) -> list[CaseResult]:
    """One result for each version that any case was measured on."""
    results = {result.tensorflow: result for case in build.cases for result in source.by_version(case)}
    return [results[version] for version in sorted(results, key=minor_version)]


def heat_map(build: Builder, role: str) -> str:
    def render(source: Source) -> str | None:
        columns = [column for column in _columns(build, source) if column.sample_count]
        if len(columns) < 2:
            return None
        rows = [["Case", *(short_version(column.tensorflow) for column in columns)]]
        for case in build.cases:
            variant = case.first_bad if role == "bad" else case.recommended
            if len(timed := source.timed(case)) > 1:
                changes = {each.tensorflow: time_change(timed[-1], each, variant.name) for each in timed}
                rows.append([build.link(case), *(_tinted(changes.get(each.tensorflow)) for each in columns)])
        return f"{markdown(rows, left=1)}\n\n{provenance(columns)}"

    return build.for_each_source(render, COMMAND)


def _tinted(change: TimeChange | None) -> str:
    if change is None:
        return "–"
    if change.is_noise:
        return f'<span class="noise">{change.factor:.2f}</span>'
    strength = min(abs(math.log(change.factor, FULL_TINT)), 1)
    kind = "slower" if change.factor > 1 else "faster"
    return f'<span class="{kind}" style="--tint:{strength:.2f}">{change.factor:.2f}</span>'


def unit_cost(build: Builder, case_name: str, kind: str) -> str:
    """The cost of one "cache hit", or of what the case's bad variant builds on every call."""
    case = find_case(case_name)

    def render(source: Source) -> str | None:
        results = in_shared_rounds(source.timed(case))
        cells = [(hit_cost if kind == "cache hit" else build_cost)(case, result) for result in results]
        costs = {short_version(r.tensorflow): c.value for r, c in zip(results, cells, strict=True) if c.value}
        if len(costs) < 2:
            return None
        *_, newest = costs
        least, most = (pick(costs, key=costs.__getitem__) for pick in (min, max))
        on = {version: f"{seconds(cost)} on {version}" for version, cost in costs.items()}
        sentence = f"One {kind} takes **{on[newest]}**. Its medians range from {on[least]} to {on[most]}."
        alt = f"One {kind} takes {', '.join(on.values())}."
        chart = build.chart(unit_costs(results, cells, f"One {kind}"), alt)
        return f"{sentence}\n\n{chart}\n\n{provenance(results)}"

    return build.for_each_source(render, f"{COMMAND} CASES={case.name}")


def _across_versions(build: Builder, render: Callable[[Source], str]) -> str:
    return build.for_each_source(lambda s: render(s) if len(_columns(build, s)) > 1 else None, COMMAND)


def behaviour_changes(build: Builder) -> str:
    """Counts and outputs that differ from one measured version to the next."""

    def render(source: Source) -> str:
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

    return _across_versions(build, render)


def _step(old: CaseResult, new: CaseResult) -> str:
    return f"{short_version(old.tensorflow)}&nbsp;→&nbsp;{short_version(new.tensorflow)}"
