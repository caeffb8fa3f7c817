"""Draws line charts: a few variants against size, TensorFlow version or the number of calls."""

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
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import short_version
from tools.break_even import Trade
from tools.recommendation import leading_variants
from tools.site.chart_style import log_seconds, log_ticks, new_chart
from tools.sources import has_keras_2

AXIS_LABELS = {
    Metric.COLD: "Cold time",
    Metric.MEMORY: "Memory growth (MB)",
    Metric.TRACES: "Traces",
    Metric.XLA_COMPILES: "XLA compiles",
}
_MARKERS = "os^Dv"
_DASHES = ("-", "--", ":", "-.")
_LABEL_GAP = 0.085  # The least distance between two labels, as a share of the axis.
_MOST_VERSION_TICKS = 6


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


def against_version(case: CaseInfo, results: list[CaseResult], metric: Metric) -> Figure:
    """Draw one metric of the leading variants against the TensorFlow version."""
    figure, axes = _variant_lines(leading_variants(case), range(len(results)), results, metric)
    _label_versions(axes, results)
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


def unit_costs(results: list[CaseResult], cells: list[Cell], label: str) -> Figure:
    """Draw one time for each version, on an axis that starts at zero."""
    figure, axes = new_chart(2.4)
    medians, errors = points(cells, scale=1e3)
    axes.errorbar(range(len(results)), medians, errors, color=INK, marker="o", capsize=3)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.set_ylabel(f"{label} (ms)")
    axes.yaxis.grid(True)
    _label_versions(axes, results)
    return figure


def _label_versions(axes: Axes, results: list[CaseResult]) -> None:
    """Put one version at each whole x, and mark the change to Keras 3."""
    rotation = 90 if len(results) > _MOST_VERSION_TICKS else 0
    versions = [short_version(result.tensorflow) for result in results]
    axes.set_xticks(range(len(results)), versions, rotation=rotation)
    axes.set_xlim(-0.5, len(results) - 0.5)
    axes.set_xlabel("TensorFlow")
    on_keras_2 = sum(map(has_keras_2, results))
    if 0 < on_keras_2 < len(results):
        axes.axvline(on_keras_2 - 0.5, color=INK, linestyle=":", linewidth=1.2)
        where = {"xy": (on_keras_2 - 0.5, 1), "xycoords": ("data", "axes fraction")}
        for label, side, gap in (("Keras 2", "right", -5), ("Keras 3", "left", 5)):
            axes.annotate(label, ha=side, xytext=(gap, 4), textcoords="offset points", **where)  # type: ignore[arg-type]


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
