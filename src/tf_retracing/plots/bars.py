"""Charts with one row for each variant or case."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tf_retracing.catalog import CaseInfo, find_case
from tf_retracing.files import write_atomically
from tf_retracing.plots.style import GRID, ROLE_COLOURS, log_seconds, new_chart, points
from tf_retracing.results import Table
from tf_retracing.tables import describe, ratio


def bad_against_best(rows: list[tuple[CaseInfo, Table]]) -> Figure:
    """Each case's first bad variant and its best fix, in the time that matters to that case."""
    figure, axes = new_chart(1.2 + 0.44 * len(rows))
    ends = []
    for role, label, marker in (("bad", "bad variant", "o"), ("fix", "best fix", "s")):
        cells = [
            table.cell((case.first_bad if role == "bad" else case.best_fix).name, case.headline_metric)
            for case, table in rows
        ]
        medians, errors = points(cells)
        colour = ROLE_COLOURS[role]
        axes.errorbar(
            medians, range(len(rows)), xerr=errors, fmt=marker, color=colour, label=label, capsize=3
        )
        ends.append(medians)
    axes.hlines(range(len(rows)), ends[0], ends[1], color=GRID, linewidth=5, zorder=1)
    axes.set_yticks(
        range(len(rows)), [f"{c.name}\nsize {t.size}, {c.headline}" for c, t in rows], fontsize=9.5
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)
    log_seconds(axes, axes.xaxis)
    axes.set_xlabel("Time for one pass")
    gains = axes.secondary_yaxis("right")
    gains.set_yticks(
        range(len(rows)), [ratio(table.best_speed_up(case)) for case, table in rows], weight="bold"
    )
    gains.tick_params(length=0)
    gains.spines["right"].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def save_run_chart(tables: list[Table], path: Path) -> None:
    """Cold and steady time for every variant of each case."""
    heights = [len(find_case(table.case).variants) + 3 for table in tables]
    figure = Figure(figsize=(10, 0.9 + 0.26 * sum(heights)), layout="constrained")
    grid = figure.subplots(len(tables), 2, sharey="row", height_ratios=heights, squeeze=False)
    for table, row in zip(tables, grid, strict=True):
        case = find_case(table.case)
        colours = [ROLE_COLOURS[variant.role] for variant in case.variants]
        for axes, metric in zip(row, ("cold_s", "steady_s"), strict=True):
            cells = [table.cell(variant.name, metric) for variant in case.variants]
            medians, errors = points(cells, scale=1e3)
            axes.barh(range(len(cells)), medians, xerr=errors, color=colours)
            for position, cell in enumerate(cells):
                if cell.value is None:
                    axes.annotate(f" {cell.state}", (0, position), va="center")
            axes.set_yticks(range(len(cells)), [variant.name for variant in case.variants])
            axes.set_ylim(len(cells) - 0.5, -0.5)
            axes.set_xlabel(f"{metric.removesuffix('_s').capitalize()} time (ms)")
            axes.xaxis.grid(True)
        row[0].set_title(f"{case.name}: {table.size} {case.unit}", loc="left", weight="bold")
    figure.suptitle(f"{describe(tables[0].runtime)}. Medians and quartiles.", fontsize=9)
    roles = [Patch(color=colour, label=role) for role, colour in ROLE_COLOURS.items()]
    figure.legend(handles=roles, loc="outside lower center", ncols=len(roles))
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=130)
    write_atomically(path, image.getvalue())
