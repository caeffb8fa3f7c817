"""The generated parts of the pages that span all cases."""

import html
import json

from tf_retracing.plots.bars import bad_against_best
from tf_retracing.site.builder import Builder, plain
from tf_retracing.site.case_page import badge
from tf_retracing.site.sources import Source, provenance
from tf_retracing.suite.gate_check import GATE_RESULTS
from tf_retracing.tables import cell_text, describe, markdown, ratio

OVERHEADS = {
    "cache_hit": "A cache hit",
    "xla_cache_hit": "A cache hit under `jit_compile`",
    "tracing": "A run that does nothing but trace",
}


def headline_chart(build: Builder) -> str:
    def render(source: Source) -> str | None:
        rows = sorted(source.largest(), key=lambda row: -(row[1].best_speed_up(row[0]) or 0))
        if not rows:
            return None
        gains = ", ".join(f"{case.name} {ratio(table.best_speed_up(case))}" for case, table in rows)
        chart = build.chart(bad_against_best(rows), f"Each case's bad variant against its best fix: {gains}.")
        absent = ", ".join(case.name for case in build.cases if case not in dict(rows))
        return f"{chart}\n\n" + f"Not measured: {absent}. " * bool(absent) + provenance([t for _, t in rows])

    return build.for_each_source(render, "make")


def case_list(build: Builder) -> str:
    return "\n".join(f"- {build.link(case)}: {plain(case.summary)}" for case in build.cases)


def warning_routes(build: Builder) -> str:
    """The plain table under the paste box. The box reads its own data from the table's attributes."""
    routes: dict[str, list[str]] = {}
    for case in build.cases:
        for name in build.stories[case.name].get("functions", []):
            routes.setdefault(name, []).append(case.name)
    grouped: dict[tuple[str, ...], list[str]] = {}
    for name, cases in routes.items():
        grouped.setdefault(tuple(cases), []).append(name)

    def row(label: str, attribute: str, names: tuple[str, ...]) -> str:
        cases = [case for case in build.cases if case.name in names]
        links = (f'<a href="../cases/{c.name}/" title="{html.escape(c.summary)}">{c.name}</a>' for c in cases)
        return f"<tr {attribute}><td>{label}</td><td>{'<br>'.join(links)}</td></tr>"

    def own(kind: str) -> tuple[str, ...]:
        return tuple(name for name, story in build.stories.items() if kind in story.get("own_function", []))

    rows = [
        row(
            "<br>".join(f"<code>{html.escape(n)}</code>" for n in names),
            f"data-names='{html.escape(json.dumps(names))}'",
            cases,
        )
        for cases, names in grouped.items()
    ]
    rows.append(row("Your own function, at one address", 'data-own="reused"', own("reused")))
    rows.append(row("Your own, nested or at a new address each time", 'data-own="remade"', own("remade")))
    heading = "<thead><tr><th>The function's name ends in</th><th>Likely cases</th></tr></thead>"
    return f'<div id="warning-routes"><table>{heading}<tbody>{"".join(rows)}</tbody></table></div>'


def myths(build: Builder) -> str:
    def render(source: Source) -> str | None:
        tables = {case: table for case in build.cases if (table := source.newest(case))}
        if not tables and source is not build.sources[0]:
            return None
        rows = [["Advice", "Output", "Traces (bad variant's)", "Speed-up (best fix's)"]]
        for case in build.cases:
            for variant in (variant for variant in case.variants if variant.role in ("myth", "trap")):
                advice = f"{badge(variant)} {plain(variant.summary)} {build.link(case, f'#{variant.name}')}"
                if case not in tables:
                    rows.append([advice, "not measured", "", ""])
                    continue
                table = tables[case]
                output = cell_text("correct", table.cell(variant.name, "correct"))
                traces = [
                    cell_text("traces", table.cell(v.name, "traces")) for v in (variant, case.first_bad)
                ]
                compiles = table.cell(variant.name, "xla_compiles").value
                work = "{} ({})".format(*traces) + (f"<br>{compiles:.0f} XLA" if compiles else "")
                gain = f"{ratio(table.speed_up(case, variant.name))} ({ratio(table.best_speed_up(case))})"
                rows.append(
                    [advice, output, work, gain] if output in ("right", "wrong") else [advice, output, "", ""]
                )
        note = f"\n\nAt each case's default size. {provenance(list(tables.values()))}" if tables else ""
        return markdown(rows, left=2) + note

    return build.for_each_source(render, "make")


def overhead(build: Builder) -> str:
    def render(source: Source) -> str | None:
        rows = [[OVERHEADS.get(name, name), f"{value - 1:+.1%}"] for name, value in source.overhead().items()]
        return markdown([["With the recorder on", "Extra time"], *rows], left=1) if rows else None

    return build.for_each_source(render, "make")


def gate_figures(build: Builder) -> str:
    if not GATE_RESULTS.exists():
        return "Not measured."
    gate = json.loads(GATE_RESULTS.read_text(encoding="utf-8"))
    kinds = {
        "unchanged": "Nothing",
        "extra_trace": "One extra trace",
        "slowdown": f"A {gate['slowdown']}× slowdown",
    }
    rows = [[label, f"{gate['alarms'][kind]} of {gate['trials']}"] for kind, label in kinds.items()]
    setting = f"On {gate['case']}, with {gate['rounds']} rounds. {describe(gate['runtime'])}."
    return f"{markdown([['Injected', 'Alarms'], *rows], left=1)}\n\n{setting}\n{{ .provenance }}"
