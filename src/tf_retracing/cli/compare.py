"""tf-retracing compare"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from tf_retracing.bench import text
from tf_retracing.bench.asv.files import DEFAULT_FOLDER, read_results
from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.compare.sides import Side, paired, pick_sides
from tf_retracing.bench.document import results_in
from tf_retracing.bench.results import CaseResult
from tf_retracing.cli import verdicts
from tf_retracing.cli.documents import read_document, understanding
from tf_retracing.cli.outputs import show, show_lines
from tf_retracing.errors import UsageError
from tf_retracing.explain.baseline import Document, compare_findings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before",
        help="a TensorFlow version (2.15, oldest, newest, nightly), a commit, or a JSON file",
    )
    parser.add_argument("after", help="another of the same kind")
    parser.add_argument(
        "--results", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--case", action="append", default=[], help="compare only this case; can be repeated")
    parser.add_argument(
        "--tensorflow", metavar="VERSION", help="for two commits that were measured on several"
    )
    verdicts.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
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
    status = _compare_results(args, pick_sides(results, args.before, args.after, args.tensorflow))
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
        with understanding(path):
            sides.append(results_in(document))
    return _compare_results(args, paired(*_chosen(args.case, *sides)))


def _chosen(cases: list[str], *sides: list[CaseResult]) -> list[list[CaseResult]]:
    for name in set(cases) - {result.case for side in sides for result in side}:
        raise UsageError(f"There are no results for {find_case(name).name}.")
    return [[result for result in side if not cases or result.case in cases] for side in sides]


def _compare_results(args: argparse.Namespace, sides: tuple[Side, Side]) -> int:
    return verdicts.deliver((args.before, args.after), sides, args)


def _compare_reports(args: argparse.Namespace, before: Document, after: Document) -> int:
    changes = compare_findings(before, after)
    # The first release's reports have neither field.
    is_blind = after.get("processes") == 0 or (
        before.get("is_complete") and after.get("is_complete") is False
    )
    if args.format == "json":
        document = {
            "format": 1,
            "before": args.before,
            "after": args.after,
            "findings": list(map(asdict, changes)),
        }
        show(json.dumps({**document, "is_complete": not is_blind}, indent=2), sys.stdout)
    else:
        is_markdown = args.format == "markdown"
        rows = [
            [
                each.verdict,
                f"`{each.subject}`" if is_markdown else each.subject,
                str(each.before),
                str(each.after),
            ]
            for each in changes
        ]
        headings = ["Verdict", "Finding", "Traces and compiles before", "After"]
        table = (text.markdown if is_markdown else text.aligned)([headings, *rows], left=2)
        parts = [
            f"{'### ' if is_markdown else ''}{args.before} → {args.after}",
            table if rows else "Neither has a finding.",
        ]
        if is_blind:
            parts.append(f"{args.after} is of a run that was incomplete, so it may lack findings.")
        show_lines("\n\n".join(parts))
    return int(bool(is_blind) or any(change.is_worse for change in changes))
