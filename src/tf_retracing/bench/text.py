"""Turns measurements into text: single figures, and a case's rows for the terminal or a page."""

import math
from collections.abc import Callable, Sequence

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric, Timing, Unit
from tf_retracing.bench.results import CaseResult, Cell


def significant(value: float) -> str:
    """Format a number with two digits, or all those before the point. The noise supports no more."""
    return f"{value:,.0f}" if abs(value) >= 9.95 else f"{value:#.2g}"


def seconds(value: float) -> str:
    """Format a time in seconds or milliseconds."""
    if value >= 0.9995:
        return f"{significant(value)} s"
    return f"{significant(value * 1e3)} ms"


def ratio(value: float | None) -> str:
    """Format a ratio such as "2.4×", or return nothing for None."""
    return "" if value is None else f"{significant(value)}×"


def ratio_within(interval: Interval) -> str:
    """Format a ratio with its confidence interval, such as "2.4× (1.9 to 3.0)".

    The ends are rounded outwards, so that two digits never claim more than was measured.
    """

    def rounded(value: float, to_whole: Callable[[float], int]) -> str:
        step = 10.0 ** min(math.floor(math.log10(value)) - 1, 0)
        return significant(to_whole(value / step) * step)

    low, high = rounded(interval.low, math.floor), rounded(interval.high, math.ceil)
    return f"{ratio(interval.estimate)} ({low} to {high})"


def percent(share: float) -> str:
    """Format a share, such as 0.05, as a percentage."""
    return f"{100 * share:g}%"


def figure(metric: Metric, value: float) -> str:
    """Format a value in the unit of its metric."""
    match metric.unit:
        case Unit.YES_OR_NO:
            return "right" if value else "wrong"
        case Unit.BYTES:
            return f"{value / 1e6:,.{0 if abs(value) >= 1e7 else 1}f} MB"
        case Unit.SECONDS:
            return seconds(value)
        case Unit.INSTRUCTIONS:
            return f"{value / 1e6:,.1f} million"
        case Unit.COUNT:
            return f"{value:,.0f}"


def cell_text(metric: Metric, cell: Cell) -> str:
    """Format a cell's value with half its interquartile range, or say why it has no value."""
    if cell.value is None:
        return cell.state
    text = figure(metric, cell.value)
    if cell.quartiles and metric.unit is Unit.SECONDS:
        low, high = cell.quartiles
        text += f" ±{(high - low) / 2 / cell.value:.0%}"
    return text


def shown_metrics(result: CaseResult) -> list[Metric]:
    """Return the metrics that deserve a column: those with values, less XLA's if nothing compiled."""
    present = {metric for (_, metric), cell in result.cells.items() if cell.value is not None}
    if not any(cell.value for (_, metric), cell in result.cells.items() if metric == Metric.XLA_COMPILES):
        present.discard(Metric.XLA_COMPILES)
    return [metric for metric in Metric if metric in present] or [Metric.CORRECT]


def case_rows(case: CaseInfo, result: CaseResult) -> tuple[list[str], dict[VariantInfo, list[str]]]:
    """Return the headings and each variant's figures, ending in its speed-up over the first bad variant."""
    metrics = shown_metrics(result)
    measured = {name for name, _ in result.cells}
    rows = {
        variant: [*_figures(result, variant, metrics), speed_up_text(case, result, variant.name)]
        for variant in case.variants
        if variant.name in measured
    }
    speed_up = f"{case.headline_metric(result.workload).heading} speed-up"
    return [*(metric.heading for metric in metrics), speed_up], rows


def speed_up_text(case: CaseInfo, result: CaseResult, variant: str) -> str:
    """Format a variant's speed-up over the first bad variant, with its interval if it has one."""
    interval = result.speed_up_interval(case, variant)
    return ratio_within(interval) if interval else ratio(result.speed_up(case, variant))


def _figures(result: CaseResult, variant: VariantInfo, metrics: list[Metric]) -> list[str]:
    cells = {metric: result.cell(variant.name, metric) for metric in metrics}
    texts = {metric: cell_text(metric, cell) for metric, cell in cells.items()}
    if variant.raises and result.is_wrong(variant.name):
        texts = {metric: "" if cells[metric].value is None else texts[metric] for metric in metrics}
        texts[Metric.CORRECT] = "raises"
    elif len(set(texts.values())) == 1 and cells[metrics[0]].value is None:
        return [texts[metrics[0]]] + [""] * (len(metrics) - 1)
    return list(texts.values())


def case_notes(case: CaseInfo, result: CaseResult, name: Callable[[str], str] = str) -> list[str]:
    """Return the notes that explain gaps in a case's table. `name` marks up a variant's name."""
    notes = [
        f"{name(variant.name)} is skipped: {variant.why_skipped(result.workload)}."
        for variant in case.variants
        if result.cell(variant.name, Metric.COLD).state == "skipped" and not variant.raises
    ]
    bad = case.first_bad.name
    if result.is_wrong(bad):
        notes.append(f"{name(bad)} doesn't give the right answer, so there are no speed-ups over it.")
    elif result.never_traces(bad) and len(case.variants) > 1:
        notes.append(f"{name(bad)} doesn't trace on this version, so no gain over it comes from retracing.")
    return notes


def short_version(version: str) -> str:
    """Shorten a version such as "2.15.1" to "2.15", and a development build to "nightly"."""
    return "nightly" if "dev" in version else ".".join(version.split(".")[:2])


def describe(runtime: dict[str, str]) -> str:
    """Describe the software and hardware that a result was measured on."""
    names = {"tensorflow": "TensorFlow", "keras": "Keras", "numpy": "NumPy", "python": "Python"}
    parts = [f"{name} {runtime[key]}" for key, name in names.items() if key in runtime]
    if "cpu" in runtime:
        parts += [runtime["cpu"], _resources(runtime)]
    return ", ".join(parts)


def _resources(runtime: dict[str, str]) -> str:
    match runtime.get("timing"):
        case Timing.PAIRED:
            return "one core"
        case Timing.IN_TURN:
            return "timed in turn on any core, so ratios are rougher"
        case Timing.WHOLE_MACHINE:
            return f"the whole machine ({runtime['devices']}), timed in turn, so ratios are rougher"
    return f"{runtime['threads']} thread"


def case_text(case: CaseInfo, result: CaseResult) -> str:
    """Lay out a case's result for the terminal: a title, a table and its notes."""
    headings, rows = case_rows(case, result)
    grid = [
        ["Variant", "Role", *headings],
        *([variant.name, variant.role, *row] for variant, row in rows.items()),
    ]
    title = f"{case.name}: {result.size} {case.unit_of(result.workload)}"
    if result.workload == "real" and case.real:
        title += f", on {case.real.summary}"
    if len(case.variants) == 1:
        grid = [row[:-1] for row in grid]  # A lone variant has no speed-up.
    recommended = [f"Recommended: {variant.name}." for variant in case.variants if variant.best]
    return "\n".join([title, aligned(grid, left=2), *recommended, *case_notes(case, result)])


def aligned(rows: Sequence[Sequence[str]], left: int) -> str:
    """Lay rows out in columns, the first `left` of them flush left and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(text.ljust(widths[i]) if i < left else text.rjust(widths[i]) for i, text in enumerate(row))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def markdown(rows: Sequence[Sequence[str]], left: int) -> str:
    """Lay rows out as a Markdown table, aligned as in `aligned`. The first row is the heading."""
    rule = ["---" if i < left else "--:" for i in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])
