"""Charts with a labelled bar for each variant or case."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.plots.style import GRID, INK, ROLE_COLOURS, points
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import ratio, seconds
from tools.recommendation import contenders
from tools.site.chart_style import PHASE_COLOURS, log_ticks, new_chart

_BAR = 0.3  # Of a row. The rest is for its label, which goes above so that long names fit a phone.


def cold_times(case: CaseInfo, result: CaseResult) -> Figure:
    """Draw the first bad variant and its rivals, each stacked by phase if all of their phases are known."""
    myths = [variant for variant in case.variants if case.calls and variant.role == "myth"]
    rivals = (case.first_bad, *contenders(case), *myths)
    variants = [variant for variant in rivals if result.cell(variant.name, Metric.COLD).value]
    cells = [result.cell(variant.name, Metric.COLD) for variant in variants]
    medians, errors = points(cells)
    is_stacked = all(cell.phases for cell in cells)
    figure, axes = _rows(len(variants), margin_inches=1.35 if is_stacked else 0.6)
    for row, variant in enumerate(variants):
        is_leading = variant in (case.first_bad, case.recommended)
        label = f"{variant.name} ({'recommended' if variant.best else variant.role}): {seconds(medians[row])}"
        _label(axes, row, label, weight="bold" if is_leading else "normal")
        if not is_stacked:
            colour = ROLE_COLOURS[variant.role]
            axes.barh(row, medians[row], _BAR, color=colour, alpha=1 if is_leading else 0.55)
    if is_stacked:
        _stack(axes, cells)
        figure.legend(loc="outside upper left", ncols=2, handlelength=1)
    axes.errorbar(medians, range(len(variants)), xerr=errors, fmt="none", ecolor=INK, elinewidth=1)
    axes.set_xlim(left=0)
    axes.set_xlabel("Seconds for the whole job, cold")
    return figure


def _stack(axes: Axes, cells: list[Cell]) -> None:
    ends = [0.0] * len(cells)
    for phase, colour in PHASE_COLOURS.items():
        widths = [cell.phases[phase] for cell in cells]
        if any(widths):
            axes.barh(range(len(cells)), widths, _BAR, left=ends, color=colour, label=phase.label)
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.use_sticky_edges = False  # The start of a bar's last phase would otherwise end the axis.


def speed_ups(rows: list[tuple[str, Interval, Interval]]) -> Figure:
    """Each row is a title, with its speed-up on the real workload and on the small one."""
    figure, axes = _rows(len(rows), margin_inches=0.95)
    titles, real, small = zip(*rows, strict=True)
    places, widths = range(len(rows)), [gain.estimate - 1 for gain in real]
    axes.barh(places, widths, _BAR, left=1, color=ROLE_COLOURS["fix"], label="real workload")
    axes.hlines(places, [gain.low for gain in real], [gain.high for gain in real], color=INK, linewidth=1.2)
    dots = [gain.estimate for gain in small]
    axes.plot(dots, places, "o", color=INK, markerfacecolor=GRID, label="small workload")
    for row, title in enumerate(titles):
        _label(axes, row, f"{title}: {ratio(real[row].estimate)}")
    ends = [*dots, *(end for gain in real for end in gain)]
    axes.set_xlim(0.95 * min(1, *ends), 1.2 * max(ends))
    log_ticks(axes, axes.xaxis, lambda value: f"{value:g}×")
    axes.xaxis.grid(False)
    axes.set_xlabel("Speed-up of the whole job, cold")
    figure.legend(reverse=True, loc="outside upper left", ncols=2)
    return figure


def _rows(count: int, margin_inches: float) -> tuple[Figure, Axes]:
    figure, axes = new_chart(margin_inches + 0.38 * count)
    axes.set_ylim(count - 0.6, -0.75)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    return figure, axes


def _label(axes: Axes, row: int, text: str, weight: str = "normal") -> None:
    label = axes.text(0, row - _BAR, text, transform=axes.get_yaxis_transform(), weight=weight)
    label.set_in_layout(False)
