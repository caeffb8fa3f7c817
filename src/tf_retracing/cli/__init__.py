"""The tf-retracing command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from tf_retracing.cli import compare, explain, list_cases, report, run
from tf_retracing.errors import UsageError

COMMANDS = {
    "list": (list_cases, "list the cases"),
    "run": (run, "measure cases on this environment's TensorFlow"),
    "explain": (explain, "run a program and explain its retraces"),
    "report": (report, "explain a recording that `explain --save` wrote"),
    "compare": (compare, "compare two TensorFlow versions or two commits, from asv's results"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tf-retracing", description="Measure and explain tf.function retracing."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('tf-retracing')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    return exit_status(lambda: args.run(args))


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, turning bad input and Ctrl-C into one line and a status."""
    try:
        return command()
    except UsageError as error:
        print(f"tf-retracing: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("tf-retracing: interrupted", file=sys.stderr)
        return 130
