"""The generated parts of the page that compares TensorFlow versions."""

import math
from collections.abc import Callable
from statistics import median

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.metrics import COUNTS, Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import cell_text, markdown, seconds, short_version
from tf_retracing.versions import minor_version
from tools.site.builder import Builder
from tools.site.line_charts import unit_costs
from tools.sources import Source, provenance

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
            times = {r.tensorflow: r.cell(variant.name, Metric.COLD).value for r in source.timed(case)}
            if known := [time for time in times.values() if time]:
                cells = (_tinted(times.get(column.tensorflow), median(known)) for column in columns)
                rows.append([build.link(case), *cells])
        return f"{markdown(rows, left=1)}\n\n{provenance(columns)}"

    return build.for_each_source(render, COMMAND)


def _tinted(time: float | None, usual: float) -> str:
    if time is None:
        return "–"
    strength = min(abs(math.log(time / usual, FULL_TINT)), 1)
    kind = "slower" if time > usual else "faster"
    return f'<span class="{kind}" style="--tint:{strength:.2f}">{time / usual:.1f}</span>'


def unit_cost(build: Builder, case_name: str, kind: str) -> str:
    """The cost of one "trace" or one "cache hit", from a case whose bad variant traces once a call."""
    case = find_case(case_name)

    def cost(result: CaseResult) -> Cell:
        cold, steady = (result.cell(case.first_bad.name, metric) for metric in (Metric.COLD, Metric.STEADY))
        if cold.value is None or steady.value is None:
            return Cell("not measured")
        cell, less = (cold, steady.value) if kind == "trace" else (steady, 0)
        return Cell.of([(sample - less) / result.size for sample in cell.samples or [cell.value or 0]])

    def render(source: Source) -> str | None:
        results = source.timed(case)
        if len(results) < 2:
            return None
        cells = list(map(cost, results))
        costs = [
            f"{seconds(c.value)} on {t.tensorflow}" for t, c in zip(results, cells, strict=True) if c.value
        ]
        chart = build.chart(
            unit_costs(results, cells, f"One {kind}"), f"One {kind} takes {', '.join(costs)}."
        )
        return f"{chart}\n\n{provenance(results)}"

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
                if change := _exact_change(old, new, variant.name):
                    variants.setdefault(change, []).append(f"`{variant.name}`")
            for change, names in variants.items():
                rows.append([_step(old, new), f"{build.link(case)}: {', '.join(names)}", change])
        return markdown([["Versions", "Where", "What changed"], *rows], left=3) if rows else "None."

    return _across_versions(build, render)


def _exact_change(old: CaseResult, new: CaseResult, variant: str) -> str:
    was, now = (result.cell(variant, Metric.TRACES).state for result in (old, new))
    if was != now:
        return f"{was} → {now}".replace("measured", "runs") if "not measured" not in (was, now) else ""
    changes = []
    for metric in COUNTS:
        before, after = (cell_text(metric, result.cell(variant, metric)) for result in (old, new))
        if before != after:
            changes.append(f"{metric.heading} {before} → {after}")
    return "; ".join(changes)


def _step(old: CaseResult, new: CaseResult) -> str:
    return f"{short_version(old.tensorflow)}&nbsp;→&nbsp;{short_version(new.tensorflow)}"
