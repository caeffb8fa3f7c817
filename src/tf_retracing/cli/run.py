"""`tf-retracing run`: measure cases in this environment."""

import argparse
import importlib.util
import json
import os
import signal
import sys
from pathlib import Path
from typing import get_args

from tf_retracing.bench.catalog import CaseInfo, select_cases
from tf_retracing.bench.document import as_document
from tf_retracing.bench.measure.instructions import require_valgrind
from tf_retracing.bench.measure.session import Measurement, Session
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.text import case_text, describe
from tf_retracing.case import Workload
from tf_retracing.cli import compare_to, verdicts
from tf_retracing.cli.outputs import show
from tf_retracing.errors import UsageError
from tf_retracing.explain.render import printable
from tf_retracing.versions import require_tensorflow

PLOT_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `run`."""
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help="a name, or a .py file of your own; default: the whole suite"
    )
    parser.add_argument(
        "--workload",
        choices=get_args(Workload),
        default="small",
        help="small (the default) isolates tracing; real uses models of the size that people run",
    )
    parser.add_argument("--size", type=int, metavar="N", help="default: each case's own, shown by `list`")
    parser.add_argument(
        "--samples",
        type=int,
        default=3,
        metavar="N",
        help="timed samples of each variant, or the minimum with --compare-to (default: 3)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=600,
        metavar="S",
        help="seconds allowed for one sample (default: 600)",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also draw the times, as .png, .svg or .pdf"
    )
    parser.add_argument(
        "--whole-machine", action="store_true", help="use your own threads and devices, rather than one core"
    )
    parser.add_argument(
        "--instructions", action="store_true", help="also count machine instructions, which needs Valgrind"
    )
    parser.add_argument(
        "--compare-to",
        metavar="PYTHON|COMMIT",
        help="measure in pairs with another environment's Python, or with a commit, and print the comparison",
    )
    verdicts.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Check the options, measure the cases alone or against another side, and return the exit status."""
    cases = _cases(args.cases, args.workload)
    sizes = {case: case.size_of(args.workload) if args.size is None else args.size for case in cases}
    for case, size in sizes.items():
        case.check_size(size, args.workload)
    if args.samples < 1 or not 0 < args.timeout < 1e6:
        raise UsageError("--samples and --timeout must be positive, and --timeout under a million seconds.")
    _check_combination(args)
    if args.plot:
        _check_plot(args.plot)
    require_tensorflow()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    session = Session(args.samples, args.timeout, progress=lambda line: show(line, sys.stderr))
    if args.compare_to is not None:
        status = compare_to.run(args, session, sizes)
    else:
        status = _run_alone(args, session, sizes)
    session.raise_refusals()
    return status


def _run_alone(args: argparse.Namespace, session: Session, sizes: dict[CaseInfo, int]) -> int:
    with Side(SideSetup(is_whole_machine=args.whole_machine)) as side:
        session.progress("Starting TensorFlow")
        session.start(side, "TensorFlow is installed but")
        for case in sizes:
            if case.is_users and (error := session.why_not_loaded(side, case)):
                raise UsageError(f"{case.path} can't be imported: {error}")
        return _measure(args, session, side, sizes)


def _measure(args: argparse.Namespace, session: Session, side: Side, sizes: dict[CaseInfo, int]) -> int:
    runtime, is_json = session.runtimes[side], args.format == "json"
    if not is_json:
        show(describe(runtime), sys.stdout)
    results, errors = {}, {}
    try:
        for case, size in sizes.items():
            measurement = Measurement(session, {side: case}, size, args.workload)
            measurement.count()
            measurement.time()
            if args.instructions:
                measurement.count_instructions()
            results[case] = measurement.result(side)
            errors.update({(case.name, name): error for name, error in measurement.errors(side).items()})
            if not is_json:
                show(f"\n{case_text(case, results[case])}", sys.stdout)
    finally:  # After Ctrl-C or SIGTERM, the finished cases are still reported.
        if is_json:
            show(json.dumps(as_document(runtime, results, errors), indent=2), sys.stdout)
        if args.plot and results:
            from tf_retracing.bench.plots.bars import save_run_chart

            save_run_chart(results, args.plot)
        for (case_name, variant), error in errors.items():
            show(printable(f"tf-retracing: {case_name}.{variant} failed: {error}"), sys.stderr)
    return 1 if errors else 0


def _check_combination(args: argparse.Namespace) -> None:
    if args.instructions and (args.workload == "real" or args.whole_machine):
        raise UsageError("--instructions is for the small workload on one core, since Valgrind is very slow.")
    if args.instructions:
        require_valgrind()
    if args.compare_to is not None and args.plot:
        raise UsageError("--plot draws one side's times. Leave out either it or --compare-to.")
    is_for_a_comparison = args.threshold is not None or args.fail_on or args.all or args.format == "markdown"
    if args.compare_to is None and is_for_a_comparison:
        raise UsageError("--threshold, --fail-on, --all and --format markdown need --compare-to.")


def _cases(names: list[str], workload: Workload) -> list[CaseInfo]:
    """Return the named cases that have the workload, and mention the others. Raise UsageError if none has."""
    cases = select_cases(names)
    lacking = [case for case in cases if workload == "real" and case.real is None]
    message = f"There is no real workload for {', '.join(case.name for case in lacking)}."
    if len(lacking) == len(cases):
        raise UsageError(f"{message} Leave out --workload.")
    if lacking:
        print(message, file=sys.stderr)
    return [case for case in cases if case not in lacking]


def _check_plot(path: Path) -> None:
    """Raise UsageError if the chart couldn't be saved, before any time is spent on measuring."""
    if path.suffix.lower() not in PLOT_FORMATS:
        raise UsageError(f"--plot needs a file name that ends in one of {', '.join(PLOT_FORMATS)}: {path}")
    if path.is_dir() or not os.access(path.parent, os.W_OK):  # The chart is saved through a temporary file.
        raise UsageError(f"--plot can't write {path}: it needs a file in a writable folder that exists.")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib. Install it with: pip install matplotlib")
