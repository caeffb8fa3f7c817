"""tf-retracing list"""

import argparse

from tf_retracing.catalog import all_cases
from tf_retracing.tables import aligned


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int:
    rows = [
        [case.name, f"{case.default_size} {case.unit} (up to {case.max_size})", case.summary]
        for case in all_cases().values()
    ]
    print(aligned([["Case", "Default size", "Scenario"], *rows], left=3))
    return 0
