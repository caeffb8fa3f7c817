"""Draws the chart of `run --plot`."""

import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.plots.style import ROLE_COLOURS, points
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import describe
from tf_retracing.files import write_atomically


def save_run_chart(results: Mapping[CaseInfo, CaseResult], path: Path) -> None:
    """Save a bar chart of every variant's cold time, and of its steady time on the small workload."""
    heights = [len(case.variants) + 3 for case in results]
    first = next(iter(results.values()))
    figure = Figure(figsize=(10, 0.9 + 0.26 * sum(heights)), layout="constrained")
    metrics = [Metric.COLD, Metric.STEADY] if first.workload == "small" else [Metric.COLD]
    grid = figure.subplots(len(results), len(metrics), sharey="row", height_ratios=heights, squeeze=False)
    for (case, result), row in zip(results.items(), grid, strict=True):
        colours = [ROLE_COLOURS[variant.role] for variant in case.variants]
        for axes, metric in zip(row, metrics, strict=True):
            cells = [result.cell(variant.name, metric) for variant in case.variants]
            medians, errors = points(cells, scale=1e3)
            axes.barh(range(len(cells)), medians, xerr=errors, color=colours)
            for position, cell in enumerate(cells):
                if cell.value is None:
                    axes.annotate(f" {cell.state}", (0, position), va="center")
            axes.set_yticks(range(len(cells)), [variant.name for variant in case.variants])
            axes.set_ylim(len(cells) - 0.5, -0.5)
            axes.set_xlabel(f"{metric.heading} time (ms)")
            axes.xaxis.grid(True)
        row[0].set_title(
            f"{case.name}: {result.size} {case.unit_of(result.workload)}", loc="left", weight="bold"
        )
    figure.suptitle(f"{describe(first.runtime)}. Medians and quartiles.", fontsize=9)
    roles = [Patch(color=colour, label=role) for role, colour in ROLE_COLOURS.items()]
    figure.legend(handles=roles, loc="outside lower center", ncols=len(roles))
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=130)
    write_atomically(path, image.getvalue())
