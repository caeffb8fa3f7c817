"""Draws line charts: a few variants against size or the number of calls."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.plots.style import INK, ROLE_COLOURS, points
from tf_retracing.bench.results import CaseResult
from tools.break_even import Trade
from tools.site.chart_style import log_seconds, log_ticks, new_chart

AXIS_LABELS = {
    Metric.COLD: "Cold time",
    Metric.MEMORY: "Memory growth (MB)",
    Metric.TRACES: "Traces",
    Metric.XLA_COMPILES: "XLA compiles",
}
_MARKERS = "os^Dv"
_DASHES = ("-", "--", ":", "-.")
_LABEL_GAP = 0.085  # The least distance between two labels, as a share of the axis.


def against_size(
    case: CaseInfo, variants: list[VariantInfo], results: list[CaseResult], metric: Metric
) -> Figure:
    """Draw one metric of each variant against the size of the workload."""
    sizes = [result.size for result in results]
    figure, axes = _variant_lines(variants, sizes, results, metric)
    if metric == Metric.COLD:  # The others keep linear axes, on which steady growth is a straight line.
        axes.set_xscale("log")
        axes.set_xticks(sizes, [str(size) for size in sizes])
        axes.set_xticks([], minor=True)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True))
    axes.set_xlabel(case.unit.capitalize())
    return figure


def against_calls(case: CaseInfo, trades: dict[str, Trade]) -> Figure:
    """Draw each variant's speed-up as the job gets longer, with a dot where the bad variant overtakes it."""
    figure, axes = new_chart(3.6)
    flips = {name: trade.flip for name, trade in trades.items() if trade.flip}
    estimates = [flip.estimate for flip in flips.values() if math.isfinite(flip.estimate)]
    most_calls = 10 * max([100, *estimates])
    axes.axhline(1, color=ROLE_COLOURS["bad"], label=case.first_bad.name)
    for (name, flip), dashes in zip(flips.items(), cycle(_DASHES)):
        # Where no cost is shown, a longer line would only extrapolate noise.
        calls = np.geomspace(1, most_calls if math.isfinite(flip.estimate) else min(flip.low, most_calls))
        colour = ROLE_COLOURS[case.variant(name).role]
        axes.plot(calls, list(map(trades[name].speed_up, calls)), dashes, color=colour, label=name)
    axes.plot(estimates, [1] * len(estimates), "o", color=INK)
    axes.set_xlim(1, most_calls)
    log_ticks(axes, axes.xaxis, lambda value: f"{value:,.0f}")
    log_ticks(axes, axes.yaxis, lambda value: f"{value:g}×")
    axes.set_xlabel("Calls in the job")
    axes.set_ylabel("Speed-up of the whole job")
    figure.legend(loc="outside upper left", ncols=2, columnspacing=1)
    return figure


def _variant_lines(
    variants: list[VariantInfo], xs: Sequence[int], results: list[CaseResult], metric: Metric
) -> tuple[Figure, Axes]:
    figure, axes = new_chart(3)
    ends = []
    for variant, marker in zip(variants, cycle(_MARKERS)):
        cells = [result.cell(variant.name, metric) for result in results]
        medians, errors = points(cells, scale=1e-6 if metric == Metric.MEMORY else 1)
        if drawn := [
            point
            for point, cell in zip(zip(xs, medians, strict=True), cells, strict=True)
            if cell.value is not None
        ]:
            colour = ROLE_COLOURS[variant.role]
            axes.errorbar(xs, medians, errors, color=colour, marker=marker, markersize=4.5, elinewidth=1)
            ends.append((drawn[-1], variant.name, colour))
    axes.set_ylabel(AXIS_LABELS[metric])
    if metric != Metric.COLD:
        axes.set_ylim(bottom=0)
        axes.yaxis.grid(True)
    else:
        log_seconds(axes, axes.yaxis)
    _label_ends(axes, ends)
    return figure, axes


def _label_ends(axes: Axes, ends: list[tuple[tuple[int, float], str, str]]) -> None:
    """Name each line beside its last point, pushing labels up where they would overlap."""
    height = -_LABEL_GAP
    for point, name, colour in sorted(ends, key=lambda end: end[0][1]):
        own_height = axes.transAxes.inverted().transform(axes.transData.transform(point))[1]
        height = max(own_height, height + _LABEL_GAP)
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.7, "linestyle": ":", "relpos": (0, 0.5)}
        axes.annotate(name, point, (1.06, height), textcoords="axes fraction", va="center", arrowprops=leader)
