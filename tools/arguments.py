"""Argument types that the commands in tools/ share."""

import argparse


def positive_integer(text: str) -> int:
    """Parse a count, such as a number of rounds."""
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number of at least 1.")
    return int(text)
