"""tf-retracing compare"""

import argparse
import sys
from pathlib import Path

from tf_retracing.bench.asv.files import DEFAULT_FOLDER, read_results
from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.compare import render
from tf_retracing.bench.compare.judge import compare
from tf_retracing.bench.compare.sides import pick_sides
from tf_retracing.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help="a TensorFlow version (2.15, newest, nightly) or a commit")
    parser.add_argument("after", help="another of the same kind")
    parser.add_argument(
        "--results", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--case", action="append", default=[], help="compare only this case; can be repeated")
    parser.add_argument(
        "--tensorflow", metavar="VERSION", help="for two commits that were measured on several"
    )
    parser.add_argument("--format", choices=("table", "markdown", "json"), default="table")
    parser.add_argument(
        "--json", action="store_const", dest="format", const="json", help="short for --format json"
    )
    parser.add_argument("--all", action="store_true", help="list unchanged and inconclusive rows too")


def run(args: argparse.Namespace) -> int:
    results, problems = read_results(args.results)
    for problem in problems:
        print(f"tf-retracing: {problem}", file=sys.stderr)
    if not results:
        raise UsageError(
            f"There are no results in {args.results}. Name a folder of asv's results with --results."
        )
    measured = {result.case for result in results}
    for name in set(args.case) - measured:
        raise UsageError(f"There are no results for {find_case(name).name}.")
    results = [result for result in results if not args.case or result.case in args.case]
    changes = compare(*pick_sides(results, args.before, args.after, args.tensorflow))
    if args.format == "json":
        print(render.as_json(args.before, args.after, changes))
    else:
        print(
            render.as_text(
                args.before, args.after, changes, markdown=args.format == "markdown", everything=args.all
            )
        )
    if problems:
        return 2
    compared = any(change.verdict != "new" for change in changes)
    return 0 if compared and not any(change.verdict in ("regression", "missing") for change in changes) else 1
