"""Says why set-up would fail, before it starts. This script runs on whatever Python `make` was given."""

import importlib.util
import platform
import shutil
import sys

PYTHONS = ("3.11", "3.12", "3.13")  # These have wheels for every pin in envs/dev.txt.
INSTEAD = "To measure or explain with a TensorFlow of your own, `pip install .` beside it is enough."


def obstacle(python: str, system: str, processor: str) -> str:
    """Return what would stop the set-up, with its remedy, or an empty string if nothing would."""
    if system == "Darwin" and processor == "x86_64":
        return (
            "The pinned TensorFlow has no wheel for Intel Macs, or for an Intel Python on Apple silicon. "
            "Use an arm64 Python, or Linux. " + INSTEAD
        )
    if system not in ("Linux", "Darwin"):
        return "The make targets need Linux or macOS. On Windows, use WSL. " + INSTEAD
    if python not in PYTHONS:
        return (
            f"The pinned packages need Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is {python}. "
            f"Install one and name it: make PYTHON=python{PYTHONS[0]}"
        )
    if importlib.util.find_spec("ensurepip") is None:
        return f"This Python can't make environments. On Debian or Ubuntu: apt install python{python}-venv"
    if shutil.which("git") is None:
        return "asv needs git, which is not installed. Install it, and run make again."
    return ""


if __name__ == "__main__":
    sys.exit(
        obstacle(".".join(platform.python_version_tuple()[:2]), platform.system(), platform.machine()) or 0
    )
