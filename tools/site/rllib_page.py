"""Shows what an opponent costs in RLlib."""

from statistics import median

from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import figure, markdown, seconds
from tools.figures import read_figures
from tools.paths import RLLIB_COSTS
from tools.site.builder import Builder


def rllib_costs(build: Builder) -> str:
    """Tabulate the traces, memory and time of each way to add an opponent."""
    if not (found := read_figures(RLLIB_COSTS)):
        return "Not measured."
    rows = [["Way to add an opponent", "Traces", "Memory", "Time to add it and train once"]]
    for way, cost in found["ways"].items():
        times = cost["seconds"]
        time = f"{seconds(median(times))} ({seconds(min(times))} to {seconds(max(times))})"
        rows.append([f"`{way}`", f"{cost['traces']:.2g}", figure(Metric.MEMORY, cost["bytes"]), time])
    method = (
        f"Each figure is for one opponent. Medians and ranges are "
        f"over {found['rounds']} runs with {found['opponents']} opponents each, "
        f"timed in turn by the wall clock, from `make rllib-costs`. {found['machine']}."
    )
    return f"{markdown(rows, left=1)}\n\n{method}\n{{ .provenance }}"
