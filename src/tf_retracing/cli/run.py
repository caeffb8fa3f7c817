"""tf-retracing run"""

import argparse
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

from tf_retracing.catalog import find_case, select_cases
from tf_retracing.errors import UsageError, require_tensorflow
from tf_retracing.results import COUNTS, SAMPLED, Table
from tf_retracing.tables import case_text, describe

PLOT_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all of them")
    parser.add_argument("--size", type=int, metavar="N", help="default: each case's own, shown by `list`")
    parser.add_argument("--samples", type=int, default=3, metavar="N", help="timed samples (default: 3)")
    parser.add_argument(
        "--timeout", type=float, default=600, metavar="S", help="for one sample (default: 600)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also draw the times, as .png, .svg or .pdf"
    )


def run(args: argparse.Namespace) -> int:
    from tf_retracing.measure.session import Session

    sizes = {case: case.default_size if args.size is None else args.size for case in select_cases(args.cases)}
    for case, size in sizes.items():
        case.check_size(size)
    if args.samples < 1 or not 0 < args.timeout < 1e6:
        raise UsageError("--samples and --timeout must be positive, and --timeout under a million seconds.")
    if args.plot:
        _check_plot(args.plot)
    require_tensorflow()

    session = Session(args.samples, args.timeout, progress=lambda line: print(line, file=sys.stderr))
    if not args.json:
        print(describe(session.runtime))
    tables = []
    try:
        for case, size in sizes.items():
            tables.append(session.measure(case, size))
            if not args.json:
                print(f"\n{case_text(case, tables[-1])}", flush=True)
    finally:  # After Ctrl-C, the finished cases are still reported.
        if args.json:
            print(json.dumps(_document(session.runtime, tables, session.errors), indent=2))
        if args.plot and tables:
            from tf_retracing.plots.bars import save_run_chart

            save_run_chart(tables, args.plot)
        for (case_name, variant), error in session.errors.items():
            print(f"tf-retracing: {case_name}.{variant} failed: {error}", file=sys.stderr)
    return 1 if session.errors else 0


def _check_plot(path: Path) -> None:
    """Fail before the measuring rather than after it."""
    if path.suffix.lower() not in PLOT_FORMATS:
        raise UsageError(f"--plot needs a file name that ends in one of {', '.join(PLOT_FORMATS)}: {path}")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"--plot can't write {path}: it needs a file in a writable folder that exists.")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib. Install it with: pip install matplotlib")


def _document(
    runtime: dict[str, str], tables: list[Table], errors: dict[tuple[str, str], str]
) -> dict[str, Any]:
    def variants(table: Table) -> list[dict[str, Any]]:
        entries = []
        for variant in find_case(table.case).variants:
            cells = {metric: table.cell(variant.name, metric) for metric in COUNTS + SAMPLED}
            skipped = cells["traces"].state == "skipped"
            entries.append(
                {
                    "name": variant.name,
                    "role": variant.role,
                    "skipped": (variant.skip_reason or "not supported here") if skipped else None,
                    "error": errors.get((table.case, variant.name)),
                    **{metric: _json_value(metric, cell.value) for metric, cell in cells.items()},
                    "samples": {metric: cells[metric].samples for metric in SAMPLED},
                }
            )
        return entries

    cases = [{"name": table.case, "size": table.size, "variants": variants(table)} for table in tables]
    return {"format": 1, **runtime, "threads": int(runtime["threads"]), "cases": cases}


def _json_value(metric: str, value: float | None) -> float | None:
    if value is None or metric.endswith("_s"):
        return value
    return bool(value) if metric == "correct" else round(value)
