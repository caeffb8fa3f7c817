"""`tf-retracing compare`: compare stored results, or two JSON files of `run` or `explain`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from tf_retracing.bench import text
from tf_retracing.bench.asv.files import DEFAULT_FOLDER, read_results
from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.compare.sides import paired, pick_sides
from tf_retracing.bench.document import results_in
from tf_retracing.bench.results import CaseResult
from tf_retracing.cli import verdicts
from tf_retracing.cli.documents import explaining_errors_in, read_document
from tf_retracing.cli.outputs import show, show_lines
from tf_retracing.errors import UsageError
from tf_retracing.explain.baseline import Document, compare_findings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `compare`."""
    parser.add_argument(
        "before",
        help="a TensorFlow version (2.15, oldest, newest, nightly), a commit, or a JSON file",
    )
    parser.add_argument("after", help="a second version, commit or JSON file")
    parser.add_argument(
        "--results", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--case", action="append", default=[], help="compare only this case; can be repeated")
    parser.add_argument(
        "--tensorflow", metavar="VERSION", help="the version to use, if the commits were measured on several"
    )
    verdicts.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print the comparison. Return 1 if something got worse, and 2 if a result file is damaged."""
    paths = [Path(args.before), Path(args.after)]
    if any(path.suffix.lower() == ".json" for path in paths) or all(path.is_file() for path in paths):
        return _compare_files(args, paths)
    results, problems = read_results(args.results)
    for problem in problems:
        show(f"tf-retracing: {problem}", sys.stderr)
    if not results:
        raise UsageError(
            f"There are no results in {args.results}. Name a folder of asv's results with --results."
        )
    [results] = _chosen(args.case, results)
    sides = pick_sides(results, args.before, args.after, args.tensorflow)
    status = verdicts.deliver((args.before, args.after), sides, args)
    return 2 if problems else status


def _compare_files(args: argparse.Namespace, paths: list[Path]) -> int:
    documents = list(map(read_document, paths))
    are_reports = ["findings" in document for document in documents]
    if all(are_reports):
        return _compare_reports(args, *documents)
    if any(are_reports):
        raise UsageError("One file is from `run` and the other from `explain`. Give two of a kind.")
    sides = []
    for path, document in zip(paths, documents, strict=True):
        with explaining_errors_in(path):
            sides.append(results_in(document))
    return verdicts.deliver((args.before, args.after), paired(*_chosen(args.case, *sides)), args)


def _chosen(cases: list[str], *sides: list[CaseResult]) -> list[list[CaseResult]]:
    """Keep each side's results for the cases that --case names, or all if it names none."""
    for name in set(cases) - {result.case for side in sides for result in side}:
        raise UsageError(f"There are no results for {find_case(name).name}.")
    return [[result for result in side if not cases or result.case in cases] for side in sides]


def _compare_reports(args: argparse.Namespace, before: Document, after: Document) -> int:
    """Print how the findings of two `explain` reports differ. Return 1 if they may have got worse."""
    changes = compare_findings(before, after)
    # The first release's reports have neither field.
    is_incomplete = after.get("processes") == 0 or (
        before.get("is_complete") and after.get("is_complete") is False
    )
    if args.format == "json":
        document = {
            "format": 1,
            "before": args.before,
            "after": args.after,
            "findings": list(map(asdict, changes)),
        }
        show(json.dumps({**document, "is_complete": not is_incomplete}, indent=2), sys.stdout)
    else:
        is_markdown = args.format == "markdown"
        rows = [
            [
                change.verdict,
                f"`{change.subject}`" if is_markdown else change.subject,
                str(change.before),
                str(change.after),
            ]
            for change in changes
        ]
        headings = ["Verdict", "Finding", "Traces and compiles before", "After"]
        table = (text.markdown if is_markdown else text.aligned)([headings, *rows], left=2)
        parts = [
            f"{'### ' if is_markdown else ''}{args.before} → {args.after}",
            table if rows else "Neither has a finding.",
        ]
        if is_incomplete:
            parts.append(f"{args.after} comes from an incomplete run, so it may lack findings.")
        show_lines("\n\n".join(parts))
    return int(bool(is_incomplete) or any(change.is_worse for change in changes))
