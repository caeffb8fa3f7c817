"""Holds the options and the output that `compare` and `run --compare-to` share."""

import argparse
import math
import sys
from collections.abc import Sequence

from tf_retracing.bench.compare import render
from tf_retracing.bench.compare.comparable import ONLY_ONE_WHOLE
from tf_retracing.bench.compare.policy import FAIL_ON, INCONCLUSIVE, KINDS, THRESHOLD, Policy
from tf_retracing.bench.compare.sides import SideResults
from tf_retracing.cli.outputs import show, show_lines
from tf_retracing.errors import UsageError

_FAILURES = (*KINDS, INCONCLUSIVE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose a comparison's format and what fails it."""
    parser.add_argument("--format", choices=("table", "markdown", "json"), default="table")
    parser.add_argument(
        "--json", action="store_const", dest="format", const="json", help="short for --format json"
    )
    parser.add_argument("--all", action="store_true", help="list every figure, not only a line for each case")
    parser.add_argument(
        "--threshold",
        type=_share,
        metavar="PERCENT",
        help=f"how much worse a time, memory or instructions must be (default: {100 * THRESHOLD:g})",
    )
    parser.add_argument(
        "--fail-on",
        type=_kinds,
        action="extend",
        metavar="KINDS",
        help=f"what makes the exit status 1, from {', '.join(_FAILURES)} (default: {','.join(FAIL_ON)})",
    )


def policy(args: argparse.Namespace) -> Policy:
    """Return the policy that the options ask for. `inconclusive` by itself adds to the default kinds."""
    chosen = args.fail_on or ()
    kinds = tuple(kind for kind in chosen if kind in KINDS) or FAIL_ON
    return Policy(THRESHOLD if args.threshold is None else args.threshold, kinds, INCONCLUSIVE in chosen)


def deliver(
    names: tuple[str, str],
    sides: tuple[SideResults, SideResults],
    args: argparse.Namespace,
    notes: Sequence[str] = (),
) -> int:
    """Print the comparison, and return the exit status."""
    comparison = render.Comparison.of(names, sides, policy(args), notes)
    if args.format == "json":
        show(render.as_json(comparison), sys.stdout)
    else:
        show_lines(render.as_text(comparison, markdown=args.format == "markdown", everything=args.all))
    if any(change.reason == ONLY_ONE_WHOLE for change in comparison.changes):
        raise UsageError("Results on the whole machine can't be compared with others. Measure both alike.")
    return 0 if comparison.passes else 1


def _share(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise argparse.ArgumentTypeError(f"needs a percentage of 0 or more, such as 5, not {text!r}")
    return percent / 100


def _kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.split(",")]
    for kind in set(kinds).difference(_FAILURES):
        raise argparse.ArgumentTypeError(f"{kind!r} is not one of {', '.join(_FAILURES)}")
    return kinds
