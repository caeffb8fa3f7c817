"""Sets what every chart shares: one colour for each role, and error bars that span the quartiles."""

import matplotlib

from tf_retracing.bench.results import Cell

# From the Okabe-Ito palette, which stays distinct under the common kinds of colour blindness.
ROLE_COLOURS = {
    "bad": "#d55e00",
    "fix": "#0072b2",
    "baseline": "#808080",
    "myth": "#e69f00",
    "trap": "#cc79a7",
}
INK, GRID = "#24292f", "#dfe2e5"

matplotlib.rcParams.update(
    {
        "font.size": 10,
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


def points(cells: list[Cell], scale: float = 1) -> tuple[list[float], list[list[float]]]:
    """Return the cells' medians, and their distances to the lower and upper quartiles. No value gives NaN."""
    medians = [float("nan") if cell.value is None else cell.value for cell in cells]
    bounds = [cell.quartiles or (median, median) for cell, median in zip(cells, medians, strict=True)]
    errors = [[abs(b[side] - m) * scale for b, m in zip(bounds, medians, strict=True)] for side in (0, 1)]
    return [median * scale for median in medians], errors
