"""The full measurements of a case, and its benchmark's code."""

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.compare.intervals import MIN_SAMPLES
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import case_notes, case_rows, figure, markdown, short_version, speed_up_text
from tools.recommendation import leading_variants
from tools.site import line_charts
from tools.site.builder import Builder, fenced, folded
from tools.site.case_page import badge
from tools.sources import Source, in_shared_rounds, provenance


def measurements(build: Builder) -> str:
    case = build.case

    def tables(source: Source) -> str | None:
        parts = []
        for measured in source.shown(case, build.story):
            largest = [result for result in measured.sizes[-1:] if result is not measured.small]
            parts += [part for result in measured.workloads + largest for part in _table(case, result)]
            if len(measured.sizes) > 1:
                parts.append(_size_chart(build, leading_variants(case), measured.sizes, Metric.COLD))
            parts.append(provenance(measured.workloads + largest))
        return "\n\n".join(parts)

    def versions(source: Source) -> str | None:
        results = in_shared_rounds(source.timed(case))
        if len(results) < 2:
            return None
        fix = case.recommended.name
        gains = (f"{speed_up_text(case, r, fix) or 'none'} on {short_version(r.tensorflow)}" for r in results)
        alt = f"Cold time by TensorFlow version. The recommended fix's speed-up is {', '.join(gains)}."
        chart = build.chart(line_charts.against_version(case, results, Metric.COLD), alt)
        return f"{chart}\n\nAt {case.default_size} {case.unit}. {provenance(results)}"

    terms = "The [method](../method.md#metrics) defines each column.\n{ #full-tables }"
    code = "It runs as it is once the package is installed. Each variant returns one pass of the job."
    return "\n\n".join(
        [
            folded("Full tables", f"{terms}\n\n{build.for_each_source(tables, f'make CASES={case.name}')}"),
            folded(
                "Across versions",
                build.for_each_source(versions, f'make bench TF="2.15 newest" CASES={case.name}'),
            ),
            folded("The benchmark's code", f"{code}\n\n{fenced(case.path.read_text(encoding='utf-8'))}"),
        ]
    )


def memory_curves(build: Builder, *names: str) -> str:
    """Memory against size, on each version that the page shows."""
    case = build.case

    def render(source: Source) -> str | None:
        swept = [measured.sizes for measured in source.shown(case, build.story) if len(measured.sizes) > 1]
        parts = []
        for sizes in swept:
            chart = _size_chart(build, [case.variant(name) for name in names], sizes, Metric.MEMORY)
            title = [f"**Keras {sizes[0].runtime['keras'][0]}**"] if build.story.keras_2 else []
            parts += [*title, chart, provenance(sizes)]
        return "\n\n".join(parts)

    return build.for_each_source(render, f'make bench TF="2.15 newest" CASES={case.name} SWEEP=full')


def _table(case: CaseInfo, result: CaseResult) -> list[str]:
    headings, rows = case_rows(case, result)
    # The speed-up comes first, so that a phone shows it without scrolling.
    grid = [
        ["Variant", headings[-1], *headings[:-1]],
        *([f"`{variant.name}`<br>{badge(variant)}", row[-1], *row[:-1]] for variant, row in rows.items()),
    ]
    if result.sweep and result.sample_count < MIN_SAMPLES:  # Its speed-ups would have no interval.
        grid = [[name, *figures] for name, _, *figures in grid]
    size = f"{result.size} {case.unit_of(result.workload)}"
    title = (
        f"**{result.workload.capitalize()} workload, {size}, TensorFlow {short_version(result.tensorflow)}**"
    )
    table = (
        markdown(grid, left=1).replace("| wrong |", "| **wrong** |").replace("| raises |", "| **raises** |")
    )
    return [title, table, *case_notes(case, result, name=lambda name: f"`{name}`")]


def _size_chart(
    build: Builder, variants: list[VariantInfo], results: list[CaseResult], metric: Metric
) -> str:
    case, last = build.case, results[-1]
    values = {variant.name: last.cell(variant.name, metric).value for variant in variants}
    ends = ", ".join(f"{name} {figure(metric, value)}" for name, value in values.items() if value is not None)
    alt = f"{line_charts.AXIS_LABELS[metric]} against {case.unit}. At {last.size}: {ends}."
    return build.chart(line_charts.against_size(case, variants, results, metric), alt)
