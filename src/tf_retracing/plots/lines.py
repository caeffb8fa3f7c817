"""Line charts: a case's variants against size, and against TensorFlow version."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_retracing.catalog import CaseInfo, VariantInfo
from tf_retracing.plots.style import INK, MARKERS, ROLE_COLOURS, log_seconds, new_chart, points
from tf_retracing.results import Cell, Table
from tf_retracing.tables import short_version

AXIS_LABELS = {"cold_s": "Cold time", "steady_s": "Steady time", "memory_bytes": "Memory growth (MB)"}


def against_size(case: CaseInfo, tables: list[Table], metric: str) -> Figure:
    sizes = [table.size for table in tables]
    figure, axes = _variant_lines(case, case.swept_variants, sizes, tables, metric)
    axes.set_xscale("log")
    axes.set_xticks(sizes, [str(size) for size in sizes])
    axes.set_xticks([], minor=True)
    axes.set_xlabel(case.unit.capitalize())
    return figure


def against_version(case: CaseInfo, tables: list[Table], metric: str) -> Figure:
    baseline = [variant for variant in case.variants if variant.role == "baseline"][:1]
    variants = [case.first_bad, case.best_fix, *baseline]
    figure, axes = _variant_lines(case, variants, range(len(tables)), tables, metric)
    label_versions(axes, tables)
    return figure


def unit_costs(tables: list[Table], cells: list[Cell], label: str) -> Figure:
    """One derived time for each version, on an axis from zero."""
    figure, axes = new_chart(2.8)
    medians, errors = points(cells, scale=1e3)
    axes.errorbar(range(len(tables)), medians, errors, color=INK, marker="o", capsize=3)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    axes.set_ylabel(f"{label} (ms)")
    axes.yaxis.grid(True)
    label_versions(axes, tables)
    return figure


def label_versions(axes: Axes, tables: list[Table]) -> None:
    """Put one version at each whole x, and mark the change to Keras 3."""
    axes.set_xticks(range(len(tables)), [short_version(table.tensorflow) for table in tables], fontsize=9)
    axes.set_xlim(-0.5, len(tables) - 0.5)
    axes.set_xlabel("TensorFlow")
    on_keras_2 = sum(table.runtime.get("keras", "").startswith("2.") for table in tables)
    if 0 < on_keras_2 < len(tables):
        axes.axvline(on_keras_2 - 0.5, color=INK, linestyle=":", linewidth=1.2)
        where = {"xy": (on_keras_2 - 0.5, 1), "xycoords": ("data", "axes fraction"), "fontsize": 9}
        for label, side, gap in (("Keras 2", "right", -5), ("Keras 3", "left", 5)):
            axes.annotate(label, ha=side, xytext=(gap, 4), textcoords="offset points", **where)  # type: ignore[arg-type]


def _variant_lines(
    case: CaseInfo, variants: list[VariantInfo], xs: Sequence[int], tables: list[Table], metric: str
) -> tuple[Figure, Axes]:
    figure, axes = new_chart(3.2 + 0.24 * ((len(variants) + 1) // 2))
    seen: Counter[str] = Counter()
    markers = {}
    for variant in case.variants:
        markers[variant] = MARKERS[seen[variant.role] % len(MARKERS)]
        seen[variant.role] += 1
    for variant in variants:
        cells = [table.cell(variant.name, metric) for table in tables]
        if all(cell.value is None for cell in cells):
            continue
        medians, errors = points(cells, scale=1e-6 if metric == "memory_bytes" else 1)
        leading = variant in (case.first_bad, case.best_fix)
        axes.errorbar(
            xs,
            medians,
            errors,
            label=f"{variant.name} ({variant.role})",
            color=ROLE_COLOURS[variant.role],
            marker=markers[variant],
            markersize=5.5,
            markerfacecolor=None if leading else "none",
            linestyle="-" if leading else "--",
            linewidth=2.2 if leading else 1,
            elinewidth=1,
            capsize=2,
            zorder=3 if leading else 2,
        )
    axes.set_ylabel(AXIS_LABELS[metric])
    if metric == "memory_bytes":
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.yaxis.grid(True)
    else:
        log_seconds(axes, axes.yaxis)
    figure.legend(loc="outside lower center", ncols=2, fontsize=9.5, columnspacing=1)
    return figure, axes
