"""Cases by TensorFlow versions, coloured by time."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from tf_retracing.plots.lines import label_versions
from tf_retracing.plots.style import new_chart
from tf_retracing.results import Table

COLOUR_RANGE = 3


def relative_times(columns: list[Table], rows: dict[str, list[float | None]]) -> Figure:
    """`rows` holds each case's times, as multiples of its median over the versions."""
    figure, axes = new_chart(1.5 + 0.3 * len(rows))
    values = np.array(list(rows.values()), dtype=float)
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, cmap="PuOr_r", norm=LogNorm(1 / COLOUR_RANGE, COLOUR_RANGE))
    for (row, column), value in np.ndenumerate(values):
        if np.isnan(value):
            axes.text(column, row, "–", ha="center", va="center")
        else:
            colour = "white" if abs(np.log(value)) > 0.6 * np.log(COLOUR_RANGE) else "black"
            axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=colour, fontsize=8.5)
    axes.set_yticks(range(len(rows)), list(rows), fontsize=9.5)
    axes.invert_yaxis()
    label_versions(axes, columns)
    axes.tick_params(axis="x", labelrotation=90 if len(columns) > 8 else 0)
    bar = figure.colorbar(
        mesh, location="bottom", aspect=35, label="Time ÷ the case's median (lower is faster)"
    )
    bar.set_ticks([1 / 3, 1 / 2, 1, 2, 3], labels=["⅓×", "½×", "1×", "2×", "3×"])
    bar.minorticks_off()
    return figure
