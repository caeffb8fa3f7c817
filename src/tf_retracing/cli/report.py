"""`tf-retracing report`: render a saved recording. `explain` ends the same way."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import TextIO

from tf_retracing.errors import UsageError
from tf_retracing.explain.page import as_page
from tf_retracing.explain.report import Report, report_on
from tf_retracing.recording.loading import load_saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_outputs(parser)
    parser.add_argument("path", metavar="PATH", type=Path, help="a folder that `explain --save` wrote")


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the report to FILE as JSON")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write it as a page, with charts")


def run(args: argparse.Namespace) -> int:
    check_outputs(args)
    deliver(args.path, args, sys.stdout)
    return 0


def check_outputs(args: argparse.Namespace) -> None:
    """A program may run for hours before a bad path would show."""
    for path in filter(None, (args.json, args.html)):
        if path.is_dir():
            raise UsageError(f"can't write {path}: it is a directory")
        if not path.parent.is_dir():
            raise UsageError(f"can't write {path}: its directory doesn't exist")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"can't write {path}: permission denied")


def deliver(folder: Path, args: argparse.Namespace, stream: TextIO) -> Report:
    saved = load_saved(folder)
    report = report_on(saved)
    try:  # The files come first, since the terminal may be gone.
        if args.json:
            _write(args.json, json.dumps(report.to_dict(), indent=2) + "\n")
        if args.html:
            _write(args.html, as_page(report, saved))
    finally:
        _print(str(report), stream)
    return report


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from error


def _print(text: str, stream: TextIO) -> None:
    if not stream.encoding.lower().startswith("utf"):
        text = text.replace("→", "->").replace("…", "...")
    print(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream)
