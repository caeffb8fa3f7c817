"""Shows the tables of the page on how `fix` checks an edit."""

import json

from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import figure, markdown
from tf_retracing.fix.verify.values import TOLERANCES
from tools.paths import FIX_COSTS
from tools.site.builder import Builder


def tolerances(build: Builder) -> str:
    """Tabulate how far results of each dtype may differ and still count as the same."""
    rows = [
        ["Python's `float`" if dtype == "float" else f"`{dtype}`", f"{tolerance:.0e}".replace("e-0", "e-")]
        for dtype, tolerance in TOLERANCES.items()
    ]
    return markdown([["Dtype", "Relative tolerance"], *rows], left=1)


def fix_costs(build: Builder) -> str:
    """Tabulate how long `fix` takes, against one plain run of the program."""
    if not FIX_COSTS.exists():
        return "Not measured."
    found = json.loads(FIX_COSTS.read_bytes())
    rows = [
        [
            row["name"],
            figure(Metric.COLD, row["seconds"]),
            str(row["runs"]),
            f"{row['ratio']:.1f}×",
            f"{row['cpu_ratio']:.1f}×",
        ]
        for row in found["programs"]
    ]
    table = markdown(
        [
            [
                "Program with one finding",
                "One plain run",
                "Runs that `fix` makes",
                "Time of `fix` ÷ one run",
                "CPU time ÷ one run",
            ],
            *rows,
        ],
        left=1,
    )
    method = f"Medians of {found['rounds']} pairs of whole commands, from `make fix-costs`."
    return f"{table}\n\n{method} TensorFlow {found['tensorflow']}, {found['cpu']}.\n{{ .provenance }}"
