"""Draws charts with a labelled bar for each variant or case."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.plots.style import GRID, INK, ROLE_COLOURS
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.bench.text import ratio, seconds
from tools.recommendation import contenders
from tools.site.chart_style import PHASE_COLOURS, log_ticks, new_chart
from tools.speed_ups import typical_time
from tools.stories import Story

# A bar's share of its row. The rest is for the label, which goes above so that long names fit a phone.
_BAR = 0.3


def cold_times(case: CaseInfo, story: Story, result: CaseResult, rounds: int) -> Figure:
    """Draw the first bad variant and those rated against it, stacked by phase if all phases are known.

    Every bar comes from the same first `rounds` rounds, so a variant with fewer rounds is left out.
    """
    myths = [variant for variant in case.variants if case.calls and variant.role == "myth"]
    times = {
        variant: typical_time(result, variant.name, Metric.COLD, rounds)
        for variant in (case.first_bad, *contenders(case), *myths)
        if variant.name not in story.cures
    }
    variants = [variant for variant, cell in times.items() if cell.value and cell.sample_count >= rounds]
    cells = [times[variant] for variant in variants]
    lengths = [cell.value or 0 for cell in cells]
    is_stacked = all(cell.phases for cell in cells)
    figure, axes = _rows(len(variants), margin_inches=1.35 if is_stacked else 0.6)
    for row, variant in enumerate(variants):
        is_leading = variant in (case.first_bad, case.recommended)
        label = f"{variant.name} ({'recommended' if variant.best else variant.role}): {seconds(lengths[row])}"
        _label(axes, row, label, weight="bold" if is_leading else "normal")
        if not is_stacked:
            colour = ROLE_COLOURS[variant.role]
            axes.barh(row, lengths[row], _BAR, color=colour, alpha=1 if is_leading else 0.55)
    if is_stacked:
        _stack(axes, cells)
        figure.legend(loc="outside upper left", ncols=2, handlelength=1)
    for row, cell in enumerate(cells):
        if cell.quartiles:
            axes.hlines(row, *cell.quartiles, color=INK, linewidth=1)
    axes.set_xlim(left=0)
    axes.set_xlabel(f"Cold seconds, on the {result.workload} workload")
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
    """Draw each case's speed-up, from its title and its intervals on the real and the small workload."""
    figure, axes = _rows(len(rows), margin_inches=0.95)
    _draw_speed_ups(axes, rows, _BAR)
    for row, (title, real, _) in enumerate(rows):
        _label(axes, row, f"{title}: {ratio(real.estimate)}")
    figure.legend(reverse=True, loc="outside upper left", ncols=2)
    return figure


def wide_speed_ups(rows: list[tuple[str, Interval, Interval]]) -> Figure:
    """Draw the same as `speed_ups` with the titles beside the bars, so that it fits one wide screen."""
    figure = Figure(figsize=(8.4, 0.6 + 0.2 * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    _draw_speed_ups(axes, rows, 0.65)
    axes.set_yticks(range(len(rows)), [f"{title}: {ratio(real.estimate)}" for title, real, _ in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.legend(reverse=True, loc="lower right")
    return figure


def _draw_speed_ups(axes: Axes, rows: list[tuple[str, Interval, Interval]], thickness: float) -> None:
    _, real, small = zip(*rows, strict=True)
    places, widths = range(len(rows)), [gain.estimate - 1 for gain in real]
    axes.barh(places, widths, thickness, left=1, color=ROLE_COLOURS["fix"], label="real workload")
    axes.hlines(places, [gain.low for gain in real], [gain.high for gain in real], color=INK, linewidth=1.2)
    dots = [gain.estimate for gain in small]
    axes.plot(dots, places, "o", color=INK, markerfacecolor=GRID, label="small workload")
    ends = [*dots, *(end for gain in real for end in gain)]
    axes.set_xlim(0.9 * min(1, *ends), 1.2 * max(ends))
    log_ticks(axes, axes.xaxis, lambda value: f"{value:g}×")
    axes.xaxis.grid(False)
    axes.set_xlabel("Speed-up of the whole job")


def _rows(count: int, margin_inches: float) -> tuple[Figure, Axes]:
    figure, axes = new_chart(margin_inches + 0.38 * count)
    axes.set_ylim(count - 0.6, -0.75)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    return figure, axes


def _label(axes: Axes, row: int, text: str, weight: str = "normal") -> None:
    label = axes.text(0, row - _BAR, text, transform=axes.get_yaxis_transform(), weight=weight)
    label.set_in_layout(False)
