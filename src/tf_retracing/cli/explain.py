"""`tf-retracing explain`: run a program and say why it retraces."""

import argparse
import contextlib
import json
import os
import sys
from pathlib import Path
from typing import TextIO

from tf_retracing.errors import UsageError
from tf_retracing.explain.program import run_program
from tf_retracing.explain.report import Report, record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--json FILE] [--fail-on-findings] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the report to FILE as JSON")
    parser.add_argument(
        "--fail-on-findings",
        action="store_true",
        help="exit with status 1 if the program succeeds but has findings",
    )
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument(
        "program",
        metavar="SCRIPT",
        nargs=argparse.REMAINDER,
        help="the script to run, then its own arguments",
    )


def run(args: argparse.Namespace) -> int:
    is_module = args.module is not None
    command = [*(args.module or ()), *args.program]
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        raise UsageError("name the program to run: tf-retracing explain (SCRIPT | -m MODULE) [ARGS ...]")
    # The program may change directory, and it may run for hours before a bad path would show.
    json_path = _writable(args.json.absolute()) if args.json else None
    process = os.getpid()
    with _standard_error() as stream:
        with record() as report:
            status = run_program(command[0], command[1:], is_module=is_module)
        if os.getpid() != process:  # A forked child ran to the end of the script.
            return status
        _print_report(report, stream)
    if json_path:
        try:
            json_path.write_text(json.dumps(report.to_dict(), indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise UsageError(f"can't write {json_path}: {error.strerror}") from error
    return status or int(args.fail_on_findings and bool(report.findings))


def _writable(path: Path) -> Path:
    if path.is_dir():
        raise UsageError(f"can't write {path}: it is a directory")
    if not path.parent.is_dir():
        raise UsageError(f"can't write {path}: its directory doesn't exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"can't write {path}: permission denied")
    return path


def _standard_error() -> TextIO:
    """A stream of our own, since the program may close or redirect standard error."""
    encoding = getattr(sys.stderr, "encoding", None)
    return os.fdopen(os.dup(2), "w", encoding=encoding, errors="backslashreplace")


def _print_report(report: Report, stream: TextIO) -> None:
    for programs_stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # It may be closed, or anything at all.
            programs_stream.flush()
    text = str(report)
    if not stream.encoding.lower().startswith("utf"):
        text = text.replace("→", "->").replace("…", "...")
    print(text, file=stream)
