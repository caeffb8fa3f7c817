"""`tf-retracing list`: print the suite's cases."""

import argparse
import sys

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.text import aligned
from tf_retracing.cli.outputs import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since `list` has no options."""


def run(args: argparse.Namespace) -> int:
    """Print each case with its sizes and its summary."""
    rows = [
        [
            case.name,
            f"{case.default_size} {case.unit} (up to {case.max_size})",
            f"{case.real.size} {case.real.unit}" if case.real else "none",
            case.summary,
        ]
        for case in all_cases().values()
    ]
    show(aligned([["Case", "Default size", "Real workload", "Scenario"], *rows], left=4), sys.stdout)
    return 0
