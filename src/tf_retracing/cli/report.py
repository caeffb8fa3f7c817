"""`tf-retracing report`: report on a saved recording. `explain` prints its report with the same code."""

import argparse
import json
import sys
from pathlib import Path
from typing import TextIO

from tf_retracing.cli import outputs
from tf_retracing.explain.page import as_page
from tf_retracing.explain.report import Report, report_on
from tf_retracing.explain.timeline import as_timeline
from tf_retracing.recording import Saved
from tf_retracing.recording.loading import load_saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `report`."""
    add_outputs(parser)
    parser.add_argument("path", metavar="PATH", type=Path, help="a folder that `explain --save` wrote")


def add_outputs(parser: argparse.ArgumentParser) -> None:
    """Add the options that write a report to files."""
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the report to FILE as JSON")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write it as a page, with charts")
    parser.add_argument(
        "--timeline", metavar="FILE", type=Path, help="also write the phases to FILE, for Perfetto to open"
    )


def run(args: argparse.Namespace) -> int:
    """Print the report on a saved recording."""
    outputs.check_writable(args.json, args.html, args.timeline)
    deliver(load_saved(args.path), args, sys.stdout)
    return 0


def deliver(saved: Saved, args: argparse.Namespace, stream: TextIO) -> Report:
    """Make the report on a recording, write the requested files, print the report and return it."""
    report = report_on(saved)
    try:  # The files come first, since the terminal may be gone.
        if args.json:
            outputs.write(args.json, json.dumps(report.to_dict(), indent=2) + "\n")
        if args.html:
            outputs.write(args.html, as_page(report, saved))
        if args.timeline:
            outputs.write(args.timeline, json.dumps(as_timeline(saved)) + "\n")
    finally:
        outputs.show(str(report), stream)
    return report
