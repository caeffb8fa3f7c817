"""The tf-retracing command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version

from tf_retracing.errors import UsageError

COMMANDS = {
    "list": ("list_cases", "list the cases"),
    "run": ("run", "measure cases, alone or against another environment or a commit"),
    "explain": ("explain", "run a program and explain its retraces"),
    "fix": ("fix", "try edits that cure a program's retracing, and print those that were verified"),
    "report": ("report", "explain a recording that `explain --save` wrote"),
    "compare": (
        "compare",
        "compare two TensorFlow versions, two commits, or two JSON files of run or explain",
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Parse the command line, run the subcommand, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="tf-retracing", description="Measure and explain tf.function retracing."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('tf-retracing')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if words[:1] == [name]:  # Importing the others would only delay the user's program.
            module = import_module(f"{__name__}.{module_name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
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
