"""Asks git about the working directory."""

import subprocess


def commit_of(name: str) -> str | None:
    """The hash of a branch, a tag or the like. None outside a checkout."""
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None
