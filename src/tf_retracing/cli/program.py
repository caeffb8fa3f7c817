"""Parses the part of a command line that names the user's program."""

import argparse
import sys

from tf_retracing.cli import outputs
from tf_retracing.errors import UsageError
from tf_retracing.explain.render import printable
from tf_retracing.launch import Target, find_target


def add_program(parser: argparse.ArgumentParser, description: str) -> None:
    """Add the arguments that name a script, or a module after -m, and all that follows them."""
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("program", metavar="SCRIPT", nargs=argparse.REMAINDER, help=description)


def program_words(args: argparse.Namespace) -> list[str]:
    """Return the program's name and its own arguments, without a leading `--`."""
    words = [*(args.module or ()), *args.program]
    return words[1:] if words[:1] == ["--"] else words


def named_target(args: argparse.Namespace, usage: str) -> Target:
    """Find the program that the command line names. Raise UsageError if it names none."""
    if not (words := program_words(args)):
        raise UsageError(f"name the program to run: {usage}")
    target = find_target(words[0], words[1:], is_module=args.module is not None)
    if target.remark:
        outputs.show(f"tf-retracing: {printable(target.remark)}", sys.stderr)
    return target
