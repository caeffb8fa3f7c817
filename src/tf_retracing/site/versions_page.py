"""The generated parts of the page that compares TensorFlow versions."""

from collections.abc import Callable
from statistics import median

from tf_retracing.catalog import find_case
from tf_retracing.compare.steps import TimeChange, largest_time_changes
from tf_retracing.errors import minor_version
from tf_retracing.plots.heat_map import relative_times
from tf_retracing.plots.lines import unit_costs
from tf_retracing.results import RERUN, Cell, Table, load_results
from tf_retracing.site.builder import Builder
from tf_retracing.site.sources import Source, provenance
from tf_retracing.tables import HEADINGS, cell_text, markdown, ratio, seconds, short_version, significant

COMMAND = "make bench TF=all"


def _columns(build: Builder, source: Source) -> list[Table]:
    """One table for each version that any case was measured on."""
    tables = {table.tensorflow: table for case in build.cases for table in source.by_version(case)}
    return [tables[version] for version in sorted(tables, key=minor_version)]


def heat_map(build: Builder, role: str) -> str:
    def render(source: Source) -> str | None:
        columns = _columns(build, source)
        if len(columns) < 2:
            return None
        rows: dict[str, list[float | None]] = {}
        for case in build.cases:
            variant = case.first_bad if role == "bad" else case.best_fix
            times = {
                t.tensorflow: t.cell(variant.name, case.headline_metric).value
                for t in source.by_version(case)
            }
            usual = median([time for time in times.values() if time] or [1])
            rows[case.name] = [(time := times.get(column.tensorflow)) and time / usual for column in columns]
        known = [
            (value, name, column)
            for name, row in rows.items()
            for value, column in zip(row, columns, strict=True)
            if value
        ]
        if not known:
            return None
        value, name, column = max(known, key=lambda entry: entry[0])
        alt = (
            f"Heat map of each case's {role} variant's time by version, relative to its median. "
            f"The slowest is {name} on {column.tensorflow}, at {ratio(value)}."
        )
        gaps = "A dash is not measured. " * (len(known) < len(rows) * len(columns))
        return f"{build.chart(relative_times(columns, rows), alt)}\n\n{gaps}{provenance(columns)}"

    return build.for_each_source(render, COMMAND)


def unit_cost(build: Builder, case_name: str, kind: str) -> str:
    """The cost of one "trace" or one "cache hit", from a case whose bad variant traces once a call."""
    case = find_case(case_name)

    def cost(table: Table) -> Cell:
        cold, steady = (table.cell(case.first_bad.name, metric) for metric in ("cold_s", "steady_s"))
        if cold.value is None or steady.value is None:
            return Cell("not measured")
        cell, less = (cold, steady.value) if kind == "trace" else (steady, 0)
        return Cell.of([(sample - less) / table.size for sample in cell.samples or [cell.value or 0]])

    def render(source: Source) -> str | None:
        tables = source.by_version(case)
        if len(tables) < 2:
            return None
        cells = list(map(cost, tables))
        costs = [
            f"{seconds(c.value)} on {t.tensorflow}" for t, c in zip(tables, cells, strict=True) if c.value
        ]
        chart = build.chart(unit_costs(tables, cells, f"One {kind}"), f"One {kind} takes {', '.join(costs)}.")
        return f"{chart}\n\n{provenance(tables)}"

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


def _exact_change(old: Table, new: Table, variant: str) -> str:
    was, now = (table.cell(variant, "traces").state for table in (old, new))
    if was != now:
        return f"{was} → {now}".replace("measured", "runs") if "not measured" not in (was, now) else ""
    changes = []
    for metric in ("correct", "traces", "xla_compiles", "warnings"):
        before, after = (cell_text(metric, table.cell(variant, metric)) for table in (old, new))
        if before != after:
            changes.append(f"{HEADINGS[metric]} {before} → {after}")
    return "; ".join(changes)


def time_changes(build: Builder) -> str:
    """The largest changes in time from one measured version to the next, with their rerun if there is one."""

    def render(source: Source) -> str:
        rerun = load_results(source.folder / RERUN)
        rows = [["Versions", "Where", "Time ÷ the earlier time", "Rerun"]]
        for change in largest_time_changes(source.steps(build.cases)):
            where = f"{build.link(change.case)}: `{change.variant}`, {HEADINGS[change.metric].lower()}"
            rows.append([_step(change.old, change.new), where, ratio(change.factor), _outcome(change, rerun)])
        if len(rows) == 1:
            return "None."
        return markdown(rows if rerun else [row[:-1] for row in rows], left=4)

    return _across_versions(build, render)


def _outcome(change: TimeChange, rerun: list[Table]) -> str:
    judged = change.judged_in(rerun)
    if judged is None or judged.ratio is None:
        return "not rerun"
    same_way = "regression" if change.factor > 1 else "improvement"
    verdict = {same_way: "holds", "inconclusive": "inconclusive"}.get(judged.verdict, "doesn't hold")
    low, estimate, high = judged.ratio
    return f"{verdict}: {ratio(estimate)} ({significant(low)}&nbsp;to&nbsp;{significant(high)})"


def _step(old: Table, new: Table) -> str:
    return f"{short_version(old.tensorflow)}&nbsp;→&nbsp;{short_version(new.tensorflow)}"
