"""`tf-retracing fix`: try edits on a program, and print those that were verified."""

import argparse
import contextlib
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from tf_retracing.cli import outputs
from tf_retracing.cli.program import add_program, named_target
from tf_retracing.errors import UsageError
from tf_retracing.explain.render import counted, printable
from tf_retracing.fix.patches import RefusedError, apply_edits
from tf_retracing.fix.protection.choice import protect
from tf_retracing.fix.protection.folders import Folders, scratch_parent
from tf_retracing.fix.protection.layout import SCRATCH_PREFIX
from tf_retracing.fix.protection.method import Protection, remove_tree
from tf_retracing.fix.source import Project
from tf_retracing.fix.trial import Trial
from tf_retracing.launch import PipedInput, Target
from tf_retracing.versions import require_tensorflow

if TYPE_CHECKING:
    from tf_retracing.fix.summary import Summary

_PROGRAM = "(SCRIPT | -m MODULE) [ARGS ...]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `fix`."""
    parser.usage = f"%(prog)s [-h] [--apply] [--unsafe] [--in-place] [--json FILE] [--max-calls N] {_PROGRAM}"
    parser.add_argument("--apply", action="store_true", help="write the diff into your files")
    parser.add_argument(
        "--unsafe", action="store_true", help="also take the verified edits that rest on assumptions"
    )
    parser.add_argument(
        "--in-place", action="store_true", help="let every run write to your real files, unprotected"
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the outcome to FILE as JSON")
    parser.add_argument(
        "--max-calls",
        metavar="N",
        type=int,
        help="stop each run after N calls of tf.functions, predict and evaluate; each step of fit is one",
    )
    add_program(parser, "the script to run, then its own arguments")


def run(args: argparse.Namespace) -> int:
    """Search for edits, print the diff, and apply it if asked. Return 1 if it couldn't be applied."""
    target, started = _checked_target(args), time.time()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    summary = _search(target, args)
    _say(f"\n{summary}")
    applied = refused = False
    if summary.cures and args.apply:
        try:
            apply_edits(summary.originals, summary.last.sources, started)
            _say(f"\nEdited {counted(len(summary.last.sources), 'file')}:")
            applied = True
        except RefusedError as error:
            _say(f"\nNo file was edited: {printable(str(error))}.")
            refused = True
    elif summary.cures:
        _say("\nNo file was edited. Pass --apply, or give this diff to `git apply` or `patch -p1`:")
    if args.json:
        outputs.write(args.json, json.dumps(summary.to_dict(applied=applied), indent=2) + "\n")
    with outputs.unless_closed(sys.stdout):
        sys.stdout.buffer.write(summary.diff)
        sys.stdout.flush()
    return int(refused)


def _checked_target(args: argparse.Namespace) -> Target:
    if os.name != "posix":
        raise UsageError("fix needs Linux or macOS. On Windows, use WSL.")
    if args.max_calls is not None and args.max_calls < 1:
        raise UsageError("--max-calls must be 1 or more")
    outputs.check_writable(args.json)
    target = named_target(args, f"tf-retracing fix {_PROGRAM}")
    if not (target.is_script or target.is_module):
        raise UsageError(
            f"fix takes a Python script or -m MODULE, and {target.name} is neither. Try explain."
        )
    require_tensorflow()
    return target


def _search(target: Target, args: argparse.Namespace) -> "Summary":
    # These need NumPy, which comes with TensorFlow, and --help must work without either.
    from tf_retracing.fix.runner import Runner
    from tf_retracing.fix.search import Search
    from tf_retracing.fix.summary import Summary

    with contextlib.ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=scratch_parent(target)))
        stack.callback(remove_tree, scratch)
        folders = Folders.of(target, scratch)
        protection = Protection(folders) if args.in_place else protect(folders)
        promise = "on your real files" if args.in_place else "and keeps what it writes away from your files"
        _say(
            f"tf-retracing: this runs {printable(target.name)} several times, {promise}.\n"
            "Databases, the network and other services are never protected. Ctrl-C stops it."
        )
        stdin = PipedInput(stack.enter_context((scratch / "stdin").open("w+b")))
        runner = Runner(target, protection, stdin, args.max_calls, lambda text: _say(printable(text)))
        first, project = runner.first_run(), Project()
        _check_first_run(first, printable(target.name), is_protected=not args.in_place)
        outcomes = Search(runner, project, takes_unsafe=args.unsafe).cure_all(first)
    return Summary(first, outcomes, project.originals, runner.runs)


def _check_first_run(first: Trial, name: str, *, is_protected: bool) -> None:
    """Raise UsageError if the unedited program failed, or never imported TensorFlow."""
    if first.failure:
        lines = [
            f"{name} fails with no edit, so there is nothing to compare with. It {printable(first.failure)}"
        ]
        if first.last_errors:
            lines += [
                "Its standard error ended with:",
                *(f"  {printable(line)}" for line in first.last_errors),
            ]
        if is_protected:
            lines.append(
                "If it works by itself, the protection of your files may be in its way. Have it write to a "
                "relative path, or pass --in-place to run it on its real files."
            )
        if first.problems:
            lines.append("`tf-retracing explain` has findings on that run.")
        raise UsageError("\n".join(lines))
    if not first.processes:
        raise UsageError(f"nothing was recorded, since no process of {name} was seen to import TensorFlow.")


def _say(text: str) -> None:
    outputs.show(text, sys.stderr)
