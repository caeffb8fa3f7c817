"""`tf-retracing explain`: run a program and say why it retraces."""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tf_retracing.cli.report import add_outputs, check_outputs, deliver
from tf_retracing.errors import UsageError
from tf_retracing.launch import find_target, run_recorded
from tf_retracing.versions import require_tensorflow

_PROGRAM = "(SCRIPT | NOTEBOOK | -m MODULE | COMMAND) [ARGS ...]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [-h] [--json FILE] [--html FILE] [--save PATH] [--fail-on-findings] {_PROGRAM}"
    add_outputs(parser)
    parser.add_argument("--save", metavar="PATH", type=Path, help="keep the recording in a new folder")
    parser.add_argument(
        "--fail-on-findings",
        action="store_true",
        help="exit with status 1 if the program succeeds but has findings, or nothing was recorded",
    )
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument(
        "program",
        metavar="SCRIPT",
        nargs=argparse.REMAINDER,
        help="the script, notebook or command to run, then its own arguments",
    )


def run(args: argparse.Namespace) -> int:
    words = [*(args.module or ()), *args.program]
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        raise UsageError(f"name the program to run: tf-retracing explain {_PROGRAM}")
    check_outputs(args)
    target = find_target(words[0], words[1:], is_module=args.module is not None)
    if target.command[0] == sys.executable:  # A command may have an environment of its own.
        require_tensorflow()
    with _folder(args.save) as folder:
        status = run_recorded(target, folder)
        report = deliver(folder, args, sys.stderr)
    return status or int(args.fail_on_findings and bool(report.findings or not report.processes))


@contextlib.contextmanager
def _folder(saved: Path | None) -> Iterator[Path]:
    if saved is None:
        with tempfile.TemporaryDirectory(prefix="tf-retracing-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
        return
    try:
        saved.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"can't make the folder {saved}: {error.strerror}") from error
    if any(saved.iterdir()):
        raise UsageError(f"can't save to {saved}: it isn't empty. Name a new folder.")
    yield saved.absolute()
