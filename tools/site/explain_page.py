"""The figures that `make explain-costs` recorded."""

import json
from typing import Any

from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import describe, figure, markdown
from tools.paths import EXPLAIN_COSTS
from tools.site.builder import Builder


def estimates(build: Builder) -> str:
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
        [["Program", "Its memory", "Added to that", "Recording", "Time to report"], *rows], left=1
    )
    return (
        f"`explain` adds {figure(Metric.COLD, found['start_up_seconds'])} to a run, and "
        f"{figure(Metric.COLD, found['child_seconds'])} to a child that never imports TensorFlow. "
        f"Its other costs grow with traces, and not with calls:\n\n{table}\n\n{_provenance(found)}"
    )


def _provenance(found: dict[str, Any], method: str = "") -> str:
    return (
        f"{method.format(**found)}From `make explain-costs`. {describe(found['runtime'])}.\n{{ .provenance }}"
    )
