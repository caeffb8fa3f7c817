"""Turns measurements into text: single figures, and a case's rows for the terminal or a page."""

from collections.abc import Sequence

from tf_retracing.catalog import CaseInfo, VariantInfo
from tf_retracing.results import Cell, Table

HEADINGS = {
    "correct": "Output",
    "traces": "Traces",
    "xla_compiles": "XLA compiles",
    "warnings": "Warnings",
    "cold_s": "Cold",
    "steady_s": "Steady",
    "memory_bytes": "Memory",
}


def significant(value: float) -> str:
    """Two digits, or all those before the point: the noise doesn't support more."""
    return f"{value:,.0f}" if abs(value) >= 9.95 else f"{value:#.2g}"


def seconds(value: float) -> str:
    if value >= 0.9995:
        return f"{significant(value)} s"
    return f"{significant(value * 1e3)} ms"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{significant(value)}×"


def figure(metric: str, value: float) -> str:
    if metric == "correct":
        return "right" if value else "wrong"
    if metric == "memory_bytes":
        return f"{value / 1e6:,.{0 if abs(value) >= 1e7 else 1}f} MB"
    return seconds(value) if metric.endswith("_s") else f"{value:,.0f}"


def cell_text(metric: str, cell: Cell) -> str:
    """The median with half the interquartile range, or the reason that there is no number."""
    if cell.value is None:
        return cell.state
    text = figure(metric, cell.value)
    if cell.quartiles and metric.endswith("_s"):
        low, high = cell.quartiles
        text += f" ±{(high - low) / 2 / cell.value:.0%}"
    return text


def shown_metrics(table: Table) -> list[str]:
    present = {metric for _, metric in table.cells}
    if not any(cell.value for (_, metric), cell in table.cells.items() if metric == "xla_compiles"):
        present.discard("xla_compiles")
    return [metric for metric in HEADINGS if metric in present]


def case_rows(case: CaseInfo, table: Table) -> tuple[list[str], dict[VariantInfo, list[str]]]:
    """The headings and each variant's figures, ending in its speed-up over the first bad variant."""
    metrics = shown_metrics(table)
    measured = {name for name, _ in table.cells}
    rows = {}
    for variant in (variant for variant in case.variants if variant.name in measured):
        cells = [table.cell(variant.name, metric) for metric in metrics]
        texts = list(map(cell_text, metrics, cells))
        if cells[0].value is None and len(set(texts)) == 1:
            texts = [texts[0]] + [""] * (len(texts) - 1)
        rows[variant] = [*texts, ratio(table.speed_up(case, variant.name))]
    return [*(HEADINGS[metric] for metric in metrics), f"{case.headline.capitalize()} speed-up"], rows


def short_version(version: str) -> str:
    return "nightly" if "dev" in version else ".".join(version.split(".")[:2])


def describe(runtime: dict[str, str]) -> str:
    names = {"tensorflow": "TensorFlow", "keras": "Keras", "numpy": "NumPy", "python": "Python"}
    parts = [f"{name} {runtime[key]}" for key, name in names.items() if key in runtime]
    if "cpu" in runtime:
        parts.append(f"{runtime['cpu']}, {runtime['threads']} thread")
    return ", ".join(parts)


def case_text(case: CaseInfo, table: Table) -> str:
    headings, rows = case_rows(case, table)
    grid = aligned(
        [["Variant", "Role", *headings], *([v.name, v.role, *row] for v, row in rows.items())], left=2
    )
    skipped = [v for v in rows if v.skip_reason and table.cell(v.name, "cold_s").state == "skipped"]
    notes = [f"{variant.name} is skipped: {variant.skip_reason}." for variant in skipped]
    return "\n".join([f"{case.name}: {table.size} {case.unit}", grid, *notes])


def aligned(rows: Sequence[Sequence[str]], left: int) -> str:
    """Lay rows out in columns, the first `left` of them flush left and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(text.ljust(widths[i]) if i < left else text.rjust(widths[i]) for i, text in enumerate(row))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def markdown(rows: Sequence[Sequence[str]], left: int) -> str:
    """The same as a Markdown table, whose first row is its heading."""
    rule = ["---" if i < left else "--:" for i in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])
