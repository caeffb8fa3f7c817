"""What every chart shares: one colour for each role, units on the axes, and a light and a dark form."""

import io
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from tf_retracing.results import Cell

# From the Okabe-Ito palette, which stays distinct under the common kinds of colour blindness.
ROLE_COLOURS = {
    "bad": "#d55e00",
    "fix": "#0072b2",
    "baseline": "#808080",
    "myth": "#e69f00",
    "trap": "#cc79a7",
}
INK, GRID = "#24292f", "#dfe2e5"
ON_DARK = {
    INK: "#dde1e6",
    GRID: "#3c424d",
    ROLE_COLOURS["fix"]: "#56b4e9",
    ROLE_COLOURS["baseline"]: "#a0a0a0",
}
MARKERS = "osD^vPX*"
WIDTH_INCHES = 5.8  # Narrow enough for its text to be read on a phone.

matplotlib.rcParams.update(
    {
        "font.size": 10.5,
        "font.family": "sans-serif",
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "svg.fonttype": "none",
        "svg.hashsalt": "tf-retracing",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": "medium",
        "grid.color": GRID,
        "legend.frameon": False,
        **dict.fromkeys(
            ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK
        ),
    }
)


def new_chart(height_inches: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    return figure, figure.add_subplot()


def log_seconds(axes: Axes, axis: Axis) -> None:
    """Make an axis logarithmic, with a unit on each tick. Call it after plotting."""
    log_ticks(axes, axis, lambda value: f"{value:g} s" if value >= 1 else f"{value * 1e3:g} ms")


def log_ticks(axes: Axes, axis: Axis, label: Callable[[float], str]) -> None:
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high / low > 60 else (1, 2, 5) if high / low > 4 else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_minor_formatter(NullFormatter())
    axis.grid(True)


def points(cells: list[Cell], scale: float = 1) -> tuple[list[float], list[list[float]]]:
    """Medians, and the distances to their quartiles. A cell with no value leaves a gap."""
    medians = [float("nan") if cell.value is None else cell.value for cell in cells]
    bounds = [cell.quartiles or (median, median) for cell, median in zip(cells, medians, strict=True)]
    errors = [[abs(b[side] - m) * scale for b, m in zip(bounds, medians, strict=True)] for side in (0, 1)]
    return [median * scale for median in medians], errors


def as_svg(figure: Figure, transparent: bool = True) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", transparent=transparent, metadata={"Date": None, "Creator": None})
    return text.getvalue()


def darkened(svg: str) -> str:
    for light, dark in ON_DARK.items():
        svg = svg.replace(light, dark)
    return svg
