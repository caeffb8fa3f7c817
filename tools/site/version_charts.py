"""Draws instructions against the TensorFlow version."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.plots.style import INK, ROLE_COLOURS
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import short_version
from tools.site.chart_style import PHASE_COLOURS, log_ticks, new_chart
from tools.sources import has_keras_2
from tools.upgrades import SameWork

_MARKERS = "os^DvP"
_MOST_VERSION_TICKS = 6


def phases(work: SameWork) -> Figure:
    """Draw one line for each phase of the variants that do the same work on every version."""
    lines = {
        phase.label: (colour, [work.total(phase, version) for version in work.versions])
        for phase, colour in PHASE_COLOURS.items()
    }
    return _lines(work.columns, lines, height_inches=4.2)


def variants(case: CaseInfo, results: list[CaseResult]) -> Figure:
    """Draw one line for each variant whose cold pass is counted."""
    lines = {
        variant.name: (
            ROLE_COLOURS[variant.role],
            [result.cell(variant.name, Metric.INSTRUCTIONS).value for result in results],
        )
        for variant in case.tracked_variants
    }
    return _lines(results, lines, height_inches=3.2)


def unit_costs(results: list[CaseResult], instructions: list[float], label: str) -> Figure:
    """Draw one count for each version, on an axis that starts at zero."""
    figure, axes = new_chart(2.6)
    axes.plot([count / 1e6 for count in instructions], color=INK, marker="o")
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.set_ylabel(f"{label}\n(million instructions)")
    axes.yaxis.grid(True)
    _label_versions(axes, results)
    return figure


def _lines(
    results: list[CaseResult], lines: Mapping[str, tuple[str, Sequence[float | None]]], height_inches: float
) -> Figure:
    """Draw lines that are given by their labels, each as a colour and a count for each version."""
    figure, axes = new_chart(height_inches)
    for (label, (colour, counts)), marker in zip(lines.items(), cycle(_MARKERS)):
        if any(counts):
            millions = [count / 1e6 if count else math.nan for count in counts]
            axes.plot(millions, color=colour, marker=marker, markersize=4.5, label=label)
    log_ticks(axes, axes.yaxis, lambda value: f"{value:,.0f}")
    axes.set_ylabel("Million instructions")
    _label_versions(axes, results)
    figure.legend(loc="outside lower left", ncols=2, columnspacing=1)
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
