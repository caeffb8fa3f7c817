"""`tf-retracing explain`: run a program and say where its time goes and why it retraces."""

import argparse
import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tf_retracing.cli import outputs
from tf_retracing.cli.documents import read_document
from tf_retracing.cli.program import add_program, named_target, program_words
from tf_retracing.cli.report import add_outputs, deliver
from tf_retracing.errors import UsageError
from tf_retracing.explain.baseline import Document, compare_findings
from tf_retracing.explain.github import annotation
from tf_retracing.explain.render import counted, printable
from tf_retracing.explain.report import Report
from tf_retracing.launch import run_recorded
from tf_retracing.recording import Saved
from tf_retracing.recording.loading import load_saved
from tf_retracing.versions import require_tensorflow

_PROGRAM = "(SCRIPT | NOTEBOOK | -m MODULE | COMMAND) [ARGS ...]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `explain`."""
    parser.usage = f"%(prog)s [OPTIONS] {_PROGRAM}"
    add_outputs(parser)
    parser.add_argument("--save", metavar="PATH", type=Path, help="keep the recording in a new folder")
    parser.add_argument(
        "--baseline",
        metavar="FILE",
        type=Path,
        help="an earlier --json, whose findings count only if they have grown",
    )
    parser.add_argument(
        "--fail-on-findings",
        action="store_true",
        help="exit with status 1 if the program succeeds but has findings, or nothing was recorded",
    )
    parser.add_argument(
        "--github", action="store_true", help="also print the findings as annotations for GitHub Actions"
    )
    add_program(parser, "the script, notebook or command to run, then its own arguments")


def run(args: argparse.Namespace) -> int:
    """Run and record the program, and print the report. Return the program's status, or 1 for findings."""
    outputs.check_writable(args.json, args.html, args.timeline)
    baseline = _read_baseline(args.baseline) if args.baseline else None
    target = named_target(args, f"tf-retracing explain {_PROGRAM}")
    if target.command[0] == sys.executable:  # A command or a #! line may have an environment of its own.
        require_tensorflow()
    with _folder(args.save) as folder:
        status = run_recorded(target, folder)
        saved = load_saved(folder)
    report = deliver(saved, args, sys.stderr)
    if args.github and report.findings:
        _annotate(report)
    if report.findings and not status and (target.is_script or target.is_module):
        with contextlib.suppress(Exception):  # A mere hint must not change the exit status.
            _point_to_fix(saved, ["-m"] * target.is_module + program_words(args))
    has_findings = bool(report.findings) if baseline is None else _exceeds(baseline, report)
    return status or int(args.fail_on_findings and (has_findings or not report.processes))


def _annotate(report: Report) -> None:
    repository = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    lines = [annotation(finding, Path.cwd(), repository) for finding in report.findings]
    outputs.show("\n".join(["", *lines]), sys.stdout)  # The program may have left its last line open.


def _read_baseline(path: Path) -> Document:
    if "findings" not in (document := read_document(path)):
        raise UsageError(f"{path} is the JSON of `run`, and --baseline needs that of `explain`.")
    return document


def _exceeds(baseline: Document, report: Report) -> bool:
    """Print how the findings differ from the baseline's, and return whether any is new or has grown."""
    changes = [
        change for change in compare_findings(baseline, report.to_dict()) if change.verdict != "unchanged"
    ]
    worse = sum(change.is_worse for change in changes)
    lines = [
        f"  {change.verdict}: {printable(change.subject)}, {change.before} → {change.after}"
        for change in changes
    ]
    headline = f"Against the baseline: {counted(worse, 'finding') if worse else 'nothing'} new or grown."
    outputs.show("\n".join(["", headline, *lines]), sys.stderr)
    return bool(worse)


def _point_to_fix(saved: Saved, program: list[str]) -> None:
    from tf_retracing.fix.edits import count_editable  # LibCST would slow the start.

    if count := count_editable(saved.processes):
        command = printable(shlex.join(["tf-retracing", "fix", *program]))
        outputs.show(
            f"\nTo try edits for {counted(count, 'finding')} and measure them: {command}", sys.stderr
        )


@contextlib.contextmanager
def _folder(saved: Path | None) -> Iterator[Path]:
    """Yield the folder to record into: the empty one that --save names, or else a temporary one."""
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
