"""The generated parts of a case's page."""

from textwrap import indent

from tf_retracing.catalog import CaseInfo, VariantInfo
from tf_retracing.plots import lines
from tf_retracing.results import Table
from tf_retracing.site import notebooks
from tf_retracing.site.builder import Builder, fenced, plain
from tf_retracing.site.excerpts import pieces, variant_code
from tf_retracing.site.sources import Source, provenance
from tf_retracing.tables import case_rows, figure, markdown, ratio


def symptom(build: Builder) -> str:
    """What the first bad variant really printed, in the notebook that this build executed."""
    case = build.case
    output = notebooks.printed(
        notebooks.executed(notebooks.case_notebook(case)), f"try_out({case.first_bad.name})"
    )
    warnings = notebooks.WARNING.findall(output)
    outcome = notebooks.WARNING.sub("", output).strip()
    setting = f"With {case.demo_size} {case.unit}, `{case.first_bad.name}`"
    if warnings:
        messages = "\n".join(warning.partition(" Tracing is expensive")[0] + " …" for warning in warnings)
        parts = [f"{setting} gets this from TensorFlow:", fenced(messages, "{ .text .wrapped }")]
    else:
        parts = [
            f"{setting} gets no warning from this build's TensorFlow:",
            fenced(outcome, "{ .text .wrapped }"),
        ]
    names = [f"`{name}`" for name in build.stories[case.name].get("functions", [])]
    return "\n\n".join(parts + [f"Function names that point here: {', '.join(names)}."] * bool(names))


def code(build: Builder, *roles: str) -> str:
    """The variants of these roles, from the module. Each helper appears once, where it is first used."""
    case = build.case
    shown: set[str] = set()
    parts = [_scene(case)] if "bad" in roles else []
    for variant in sorted(
        case.variants, key=lambda variant: ("bad", "fix", "myth", "trap", "baseline").index(variant.role)
    ):
        text = variant_code(case, variant.name, shown)
        if variant.role in roles:
            parts += [
                f"### {plain(variant.name)} {{ #{variant.name} }}",
                f"{badge(variant)} {plain(variant.summary)}",
                fenced(text),
            ]
    return "\n\n".join(parts)


def _scene(case: CaseInfo) -> str:
    """The rest of the module, folded away, so that what a reader pastes has its imports and constants."""
    shown = {variant.name for variant in case.variants}
    for variant in case.variants:
        variant_code(case, variant.name, shown)
    rest = "\n".join(piece.text for piece in pieces(case) if piece.name not in shown)
    note = "Each variant takes the inputs, and returns a function that does one pass of the job."
    return f'{note}\n\n??? note "Imports, inputs and the reference output"\n\n{indent(fenced(rest), "    ")}'


def helper(build: Builder, name: str) -> str:
    """A function or class of the module that no variant calls."""
    return fenced(next(piece.text for piece in pieces(build.case) if piece.name == name))


def badge(variant: VariantInfo) -> str:
    return f'<span class="role role-{variant.role}">{"best fix" if variant.best else variant.role}</span>'


def measurements(build: Builder) -> str:
    case = build.case

    def render(source: Source) -> str | None:
        tables = source.by_size(case)
        if not tables:
            return None
        shown = [table for table in tables if table.size == case.default_size or table is tables[-1]]
        parts = [part for table in reversed(shown) for part in _table(case, table)]
        if len(tables) > 1:
            parts += [_size_chart(build, tables, metric) for metric in (case.headline_metric, "memory_bytes")]
        return "\n\n".join([*parts, provenance(tables)])

    def versions(source: Source) -> str | None:
        tables = source.by_version(case)
        if len(tables) < 2:
            return None
        first, last = (ratio(tables[end].best_speed_up(case)) or "unknown" for end in (0, -1))
        alt = (
            f"{case.headline.capitalize()} time of {case.name} on TensorFlow {tables[0].tensorflow} to "
            f"{tables[-1].tensorflow}. The best fix's speed-up is {first} on the first, {last} on the last."
        )
        chart = build.chart(lines.against_version(case, tables, case.headline_metric), alt)
        return f"{chart}\n\nAt {case.default_size} {case.unit}. {provenance(tables)}"

    return "\n\n".join(
        [
            "*Cold* is the first pass and *steady* a later one: see the [method](../method.md). "
            "The baselines do the same job with no graph of their own.",
            build.for_each_source(render, f"make CASES={case.name}"),
            "### Across versions",
            build.for_each_source(versions, f'make bench TF="2.15 newest" CASES={case.name}'),
        ]
    )


def _table(case: CaseInfo, table: Table) -> list[str]:
    headings, rows = case_rows(case, table)

    def name(variant: VariantInfo) -> str:
        text = f"`{variant.name}`" if variant.role == "baseline" else f"[`{variant.name}`](#{variant.name})"
        return f"{text} {badge(variant)}"

    # The speed-up comes first, so that a phone shows it without scrolling.
    grid = [
        ["Variant", headings[-1], *headings[:-1]],
        *([name(v), row[-1], *row[:-1]] for v, row in rows.items()),
    ]
    skipped = [v for v in rows if v.skip_reason and table.cell(v.name, "cold_s").state == "skipped"]
    notes = [f"`{variant.name}` is skipped: {plain(variant.skip_reason or '')}." for variant in skipped]
    return [f"**{table.size} {case.unit}**", markdown(grid, left=1), *notes]


def _size_chart(build: Builder, tables: list[Table], metric: str) -> str:
    case = build.case
    values = {v.name: tables[-1].cell(v.name, metric).value for v in (case.first_bad, case.best_fix)}
    ends = ", ".join(f"{name} {figure(metric, value)}" for name, value in values.items() if value is not None)
    alt = f"{lines.AXIS_LABELS[metric]} of each variant against {case.unit}. At {tables[-1].size}: {ends}."
    return build.chart(lines.against_size(case, tables, metric), alt)


def losses(build: Builder) -> str:
    """Where the measurements show the best fix slower than the bad variant or a baseline."""
    case = build.case
    source = next((source for source in build.sources if source.by_size(case)), None)
    if source is None:
        return ""
    found = []
    for rival in (case.first_bad, *(variant for variant in case.variants if variant.role == "baseline")):
        for metric in ("cold_s", "steady_s"):
            slower = {}
            for table in source.by_size(case):
                fix, other = (table.cell(variant.name, metric).value for variant in (case.best_fix, rival))
                if fix and other and fix > 1.1 * other:
                    slower[table.size] = fix / other
            if slower:
                sizes = ", ".join(f"{ratio(factor)} at {size}" for size, factor in slower.items())
                found.append(f"- than `{rival.name}`, {metric.removesuffix('_s')}: {sizes} {case.unit}")
    where = f"In the measurements ({source.label.lower()}), `{case.best_fix.name}`"
    if not found:
        return f"{where} is nowhere over a tenth slower than the bad variant or a baseline."
    return f"{where} is slower\n\n" + "\n".join(found)


def reproduce(build: Builder) -> str:
    case = build.case
    commands = f"tf-retracing run {case.name}\ntf-retracing run {case.name} --size {case.sizes[-1]}"
    notebook = build.relative(f"notebooks/{case.name}.ipynb")
    return (
        f"With the package [installed]({build.relative('suite.md')}#on-your-own-tensorflow):\n\n"
        f"{fenced(commands, 'sh')}\n\nOr open [the notebook]({notebook}), which holds the whole case "
        "and can be downloaded."
    )
