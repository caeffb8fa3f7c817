"""Shows the recorded figures about `explain` itself."""

import json
from typing import Any

from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import describe, figure, markdown
from tools.paths import EXPLAIN_COSTS, RECORDING_COSTS
from tools.site.builder import Builder


def estimates(build: Builder) -> str:
    """Tabulate the time that `explain` reports as lost, beside the time that each fix really saves."""
    if not EXPLAIN_COSTS.exists():
        return "Not measured."
    found = json.loads(EXPLAIN_COSTS.read_bytes())
    rows = [
        [
            f"[{row['case']}](cases/{row['case']}.md)",
            ("at least " if row["is_lower_bound"] else "") + figure(Metric.COLD, row["estimate"]),
            figure(Metric.COLD, row["saving"]),
            f"{row['saving'] / row['estimate']:.2f}",
        ]
        for row in found["estimates"]
    ]
    table = markdown([["Case", "Reported as lost", "Saved by the fix", "Saved ÷ reported"], *rows], left=1)
    return f"{table}\n\n{_provenance(found, 'Medians of {rounds} cold runs of the small workload. ')}"


def growth(build: Builder) -> str:
    """Tabulate how the memory, disk space and time that `explain` needs grow with a program."""
    if not EXPLAIN_COSTS.exists():
        return "Not measured."
    found = json.loads(EXPLAIN_COSTS.read_bytes())
    rows = [
        [
            f"{row['traces']:,} traces, {row['calls']:,} calls",
            *(figure(Metric.MEMORY, row[name]) for name in ("program_bytes", "extra_bytes")),
            f"{row['disk_bytes'] / 1e3:,.0f} kB",
            figure(Metric.COLD, row["report_seconds"]),
        ]
        for row in found["growth"]
    ]
    table = markdown(
        [
            [
                "Program",
                "Memory alone",
                "Memory that explain adds",
                "Size of the recording",
                "Time to report",
            ],
            *rows,
        ],
        left=1,
    )
    return (
        f"`explain` adds {figure(Metric.COLD, found['start_up_seconds'])} to a run, and "
        f"{figure(Metric.COLD, found['child_seconds'])} to a child process that never imports TensorFlow. "
        f"The other costs of `explain` grow with the number of traces, "
        f"and not with calls:\n\n{table}\n\n{_provenance(found)}"
    )


def recording_costs(build: Builder) -> str:
    """Tabulate the CPU time that recording adds to whole programs."""
    if not RECORDING_COSTS.exists():
        return "Not measured."
    found = json.loads(RECORDING_COSTS.read_bytes())
    rows = [
        [row["job"], figure(Metric.COLD, row["cpu_seconds"]), f"{row['ratio'] - 1:+.1%}"]
        for row in found["jobs"]
    ]
    table = markdown([["CachedRun", "CPU time alone", "Extra with explain"], *rows], left=1)
    method = (
        "Each job ran with and without `explain` at once, on one core, and includes importing TensorFlow. "
        "Pairs of runs for each job: {rounds}. "
    )
    return f"{table}\n\n{_provenance(found, method, 'make recording-costs')}"


def _provenance(found: dict[str, Any], method: str = "", command: str = "make explain-costs") -> str:
    return f"{method.format(**found)}From `{command}`. {describe(found['runtime'])}.\n{{ .provenance }}"
