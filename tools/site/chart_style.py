"""What the site's charts share: a phone's width, units on the axes, and a light and a dark form."""

import io
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from tf_retracing.bench.plots.style import GRID, INK, ROLE_COLOURS
from tf_retracing.recording.phases import Phase

# The colours come from the roles' palette. A case's pass imports nothing, so that phase has no colour.
PHASE_COLOURS = {
    Phase.AUTOGRAPH: "#e69f00",
    Phase.TRACING: "#d55e00",
    Phase.OPTIMIZATION: "#cc79a7",
    Phase.XLA: "#009e73",
    Phase.RUNNING: "#0072b2",
    Phase.OTHER: "#808080",
}
ON_DARK = {
    INK: "#dde1e6",
    GRID: "#3c424d",
    ROLE_COLOURS["fix"]: "#56b4e9",
    ROLE_COLOURS["baseline"]: "#a0a0a0",
}
WIDTH_INCHES = 4.2  # A screen of 390 px then shows 10-point text at about 12 px.


def new_chart(height_inches: float) -> tuple[Figure, Axes]:
    """Return an empty chart as wide as a phone's screen."""
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    return figure, figure.add_subplot()


def log_seconds(axes: Axes, axis: Axis) -> None:
    """Make an axis logarithmic, with a unit on each tick. Call it after plotting."""
    log_ticks(axes, axis, lambda value: f"{value:g} s" if value >= 1 else f"{value * 1e3:g} ms")


def log_ticks(axes: Axes, axis: Axis, label: Callable[[float], str]) -> None:
    """Make an axis logarithmic, with ticks that suit its range. Call it after plotting."""
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high / low > 60 else (1, 2, 5) if high / low > 4 else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_minor_formatter(NullFormatter())
    axis.grid(True)


def as_svg(figure: Figure, *, transparent: bool = True) -> str:
    """Return a chart as SVG, on a transparent background or a white one."""
    text = io.StringIO()
    figure.savefig(text, format="svg", transparent=transparent, metadata={"Date": None, "Creator": None})
    return text.getvalue()


def darkened(svg: str) -> str:
    """Recolour an SVG chart for the dark theme."""
    for light, dark in ON_DARK.items():
        svg = svg.replace(light, dark)
    return svg
