"""Shows the figures on paired timing: its bias, and how often the gate is right."""

from typing import Any

from tf_retracing.bench.text import describe, markdown
from tools.figures import read_figures
from tools.paths import BIAS_CHECK, GATE_CHECK
from tools.site.builder import Builder


def gate_figures(build: Builder) -> str:
    """Tabulate the gate's verdicts on edits whose effect is known."""
    gate = read_figures(GATE_CHECK)
    if "edits" not in gate:
        return "Not measured."
    rows = [["Edit", "Threshold", "Verdicts", "Cold ratio found", "Seconds (median, longest)", "Load"]]
    for edit in gate["edits"].values():
        seconds = f"{edit['median_seconds']}, {edit['longest_seconds']}"
        load = f"{edit['busy_processes']} busy, load {edit['load_average']}"
        rows.append([*edit_cells(edit), f"{edit['cold_ratio']:.3f}", seconds, load])
    cores = next(iter(gate["edits"].values()))["cores"]
    setting = (
        "Seconds are for the whole command. Load gives the busy processes that were added, and the mean load "
        f"average of the machine's {cores} cores. {describe(gate['runtime'])}."
    )
    return f"{markdown(rows, left=3)}\n\n{setting}\n{{ .provenance }}"


def edit_cells(edit: dict[str, Any]) -> list[str]:
    """Return a known edit's label, its threshold and the count of each verdict."""
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in edit["verdicts"].items())
    return [edit["label"], f"{edit['threshold']}%", verdicts]


def bias_figures(build: Builder) -> str:
    """Tabulate ratios that were timed in pairs, beside the same ratios timed in turn."""
    if not (bias := read_figures(BIAS_CHECK)):
        return "Not measured."
    ratios = [["Variants", "Ratio in pairs", "Ratio in turn", "Bias", "Spread in pairs", "Spread in turn"]]
    seconds = [
        ["Case", "Time on a shared core ÷ alone", "Spread on a shared core", "Spread by the wall clock"]
    ]
    for pair in bias["pairs"]:
        paired, in_turn = pair["paired"], pair["in_turn"]
        ratios.append(
            [
                "{}: `{}` ÷ `{}`".format(pair["label"], *pair["variants"]),
                _with_margin(paired),
                _with_margin(in_turn),
                f"{paired['ratio'] / in_turn['ratio'] - 1:+.1%}",
                f"{paired['spread']:.1%}",
                f"{in_turn['spread']:.1%}",
            ]
        )
        spreads = (f"{pair[key]:.0%}" for key in ("spread_of_seconds", "spread_of_wall_seconds"))
        seconds.append([pair["label"], _with_margin(pair["seconds_shared_over_alone"]), *spreads])
    setting = (
        f"{bias['rounds']} rounds, at a load average of {bias['load_average']} on {bias['cores']} cores. "
        f"A spread is the standard deviation of one sample. {describe(bias['runtime'])}."
    )
    parts = [
        markdown(ratios, left=1),
        "The next table makes the same comparison for the time of each pair's first variant.",
        markdown(seconds, left=1),
    ]
    return "\n\n".join([*parts, f"{setting}\n{{ .provenance }}"])


def _with_margin(figure: dict[str, Any]) -> str:
    return f"{figure['ratio']:.2f} ±{figure['margin']:.1%}"
