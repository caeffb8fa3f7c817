"""Shows a case's tables and charts of measurements, and its benchmark's code."""

from dataclasses import replace

from tf_retracing.bench.catalog import VariantInfo
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.metrics import INSTRUCTIONS, Metric, Unit
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import (
    case_notes,
    case_rows,
    cell_text,
    figure,
    markdown,
    seconds,
    short_version,
)
from tools.recommendation import leading_variants
from tools.site import line_charts, version_charts
from tools.site.builder import Builder, fenced, folded
from tools.site.case_page import badge, keras_label, version_title
from tools.sources import Source, chart_provenance, instructions_provenance, provenance
from tools.speed_ups import speed_up, typical_time

TERMS = (
    "A *pass* is one run over all of the job's inputs. "
    "*Cold* is the time of the first pass, tracing included. *Steady* is the time of a later pass over "
    "the same inputs. ± is half the interquartile range. The [method](../method.md#metrics) defines the "
    "other columns.\n{ #full-tables }"
)
AGAINST = "Bad code's time"
AGAINST_NOTE = (
    "Some variants were sampled more often than others, and a machine's speed drifts. "
    f'So "{AGAINST}" uses only the samples that were taken together with the variant in that row.'
)
NO_TIMES = "This size was sampled too few times for its times to be compared, so they are left out."


def measurements(build: Builder) -> str:
    """Show the full tables, the chart across versions and the benchmark's code, each in a fold."""
    case = build.case

    def tables(source: Source) -> str | None:
        parts = []
        for measured in source.shown(case, build.story):
            for result in measured.workloads:
                parts += _table(build, result)
            parts.append(provenance(measured.workloads))
            if measured.sizes[-1].size > measured.small.size:
                parts += _table(build, measured.sizes[-1])
            parts += _growth_chart(build, measured.sizes)
        return "\n\n".join(parts)

    def versions(source: Source) -> str | None:
        results = source.with_instructions(case)
        if len(results) < 2:
            return None
        first, last = (short_version(result.tensorflow) for result in (results[0], results[-1]))
        alt = f"Instructions of the bad code and the recommended fix, on TensorFlow {first} to {last}."
        chart = build.chart(version_charts.variants(case, results), alt)
        about = (
            "[Instructions](../method.md#instructions) of the small workload's cold pass, which are not time."
        )
        return f"{chart}\n\n{about} {instructions_provenance(results)}"

    code = "This code needs the package installed. Each variant returns a function that runs the job once."
    return "\n\n".join(
        [
            folded("Full tables", f"{TERMS}\n\n{build.for_each_source(tables, f'make CASES={case.name}')}"),
            folded(
                "Across versions",
                build.for_each_source(versions, f'make bench TF="2.15 newest" CASES={case.name}'),
            ),
            folded("The benchmark's code", f"{code}\n\n{fenced(case.path.read_text(encoding='utf-8'))}"),
        ]
    )


def cure_table(build: Builder) -> str:
    """Tabulate each bad variant that has a cure of its own, before and after the cure."""
    case = build.case

    def row(result: CaseResult, fix: str, bad: str) -> list[str]:
        found = speed_up(case, build.story, result, case.variant(fix))
        times = f"{seconds(found.seconds_before)} → {seconds(found.seconds_after)}" if found else "–"
        changes = (
            " → ".join(cell_text(metric, result.cell(name, metric)) for name in (bad, fix))
            for metric in (Metric.TRACES, Metric.MEMORY)
        )
        return [f"`{bad}` → `{fix}`", *changes, times, found.text if found else "–"]

    def render(source: Source) -> str | None:
        parts = []
        for measured in source.shown(case, build.story):
            result = measured.workloads[0]
            headings = ["Cause → cure", "Traces", "Memory growth", "Cold time", "Speed-up"]
            rows = [row(result, fix, bad) for fix, bad in build.story.cures.items()]
            parts += [_title(build, result), markdown([headings, *rows], left=1)]
        return "\n\n".join(parts)

    return build.for_each_source(render, f"make CASES={case.name}")


def memory_curves(build: Builder, *names: str) -> str:
    """Chart the named variants' memory against size, on each version that the page shows."""
    case = build.case

    def render(source: Source) -> str | None:
        swept = [measured.sizes for measured in source.shown(case, build.story) if len(measured.sizes) > 1]
        parts = []
        for sizes in swept:
            chart = _size_chart(build, [case.variant(name) for name in names], sizes, Metric.MEMORY)
            title = [version_title(sizes[0])] if build.story.keras_2 else []
            parts += [*title, chart, f"The small workload, at several sizes. {chart_provenance(sizes)}"]
        return "\n\n".join(parts)

    return build.for_each_source(render, f'make bench TF="2.15 newest" CASES={case.name} SWEEP=full')


def _title(build: Builder, result: CaseResult) -> str:
    size = f"{result.size} {build.case.unit_of(result.workload)}"
    version = f"TensorFlow {short_version(result.tensorflow)}"
    if build.story.keras_2:
        version = f"{keras_label(result)} ({version})"
    return f"**{result.workload.capitalize()} workload, {size}, {version}**"


def _table(build: Builder, result: CaseResult) -> list[str]:
    """Return the title, the table and the notes of one result."""
    notes = case_notes(build.case, result, name=lambda name: f"`{name}`")
    if result.sweep and result.sample_count < MIN_SAMPLES:
        # One sample from another run is noisy enough to show more work taking less time.
        untimed = {key: cell for key, cell in result.cells.items() if key[1].unit is not Unit.SECONDS}
        rows = _rows(build, replace(result, cells=untimed))
        notes.append(NO_TIMES)
    else:
        rows = _timed_rows(build, result)
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    notes += [AGAINST_NOTE] if AGAINST in headings else []
    grid = [[f"`{variant.name}`<br>{badge(variant)}", *row.values()] for variant, row in rows.items()]
    table = markdown([["Variant", *headings], *grid], left=1)
    table = table.replace("| wrong |", "| **wrong** |").replace("| raises |", "| **raises** |")
    return [_title(build, result), table, *notes]


def _rows(build: Builder, result: CaseResult) -> dict[VariantInfo, dict[str, str]]:
    """Return each variant's figures by their headings, without instructions or a speed-up."""
    cells = {key: cell for key, cell in result.cells.items() if key[1] not in INSTRUCTIONS}
    headings, rows = case_rows(build.case, replace(result, cells=cells))
    return {variant: dict(zip(headings[:-1], row[:-1], strict=True)) for variant, row in rows.items()}


def _timed_rows(build: Builder, result: CaseResult) -> dict[VariantInfo, dict[str, str]]:
    """Return rows that start with a speed-up and its times, so that a phone shows those first."""
    case = build.case
    metric = case.headline_metric(result.workload)
    gains = {variant: speed_up(case, build.story, result, variant) for variant in case.variants}
    times = {
        (variant.name, metric): typical_time(result, variant.name, metric, found.rounds if found else None)
        for variant, found in gains.items()
        if (variant.name, metric) in result.cells
    }
    rows = _rows(build, replace(result, cells=result.cells | times))
    if not any(gains.values()):
        return rows
    first_bad_time = typical_time(result, case.first_bad.name, metric).value or 0
    # The column is needed unless every speed-up is over the time in the first bad variant's own row.
    needs_own_yardsticks = any(
        variant.name in build.story.cures or seconds(found.seconds_before) != seconds(first_bad_time)
        for variant, found in gains.items()
        if found
    )
    for variant, row in rows.items():
        found = gains[variant]
        start = {"Speed-up": found.text if found else "", metric.heading: row[metric.heading]}
        if needs_own_yardsticks:
            start[AGAINST] = seconds(found.seconds_before) if found else ""
            if found and variant.name in build.story.cures:
                start[AGAINST] += f"<br>`{found.against}`"
        rows[variant] = start | row
    return rows


def _growth_chart(build: Builder, sizes: list[CaseResult]) -> list[str]:
    """Chart cold time against size if every size has enough samples, and otherwise a count that grows."""
    case = build.case
    if len(sizes) > 1 and all(result.sample_count >= MIN_SAMPLES for result in sizes):
        chart = _size_chart(build, leading_variants(case), sizes, Metric.COLD)
        return [chart, chart_provenance(sizes)]
    for metric in (Metric.XLA_COMPILES, Metric.TRACES):
        first, last = (result.cell(case.first_bad.name, metric).value for result in (sizes[0], sizes[-1]))
        if first and last and last > first:
            return [_size_chart(build, leading_variants(case), sizes, metric)]
    return []


def _size_chart(
    build: Builder, variants: list[VariantInfo], results: list[CaseResult], metric: Metric
) -> str:
    case, last = build.case, results[-1]
    values = {variant.name: last.cell(variant.name, metric).value for variant in variants}
    ends = ", ".join(f"{name} {figure(metric, value)}" for name, value in values.items() if value is not None)
    alt = f"{line_charts.AXIS_LABELS[metric]} against {case.unit}. At {last.size}: {ends}."
    return build.chart(line_charts.against_size(case, variants, results, metric), alt)
