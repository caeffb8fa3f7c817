"""Decides whether instructions can be counted. `side.py` starts Valgrind, and `server.py` reads it."""

import shutil

from tf_retracing.errors import UsageError

LONGEST_PASS_SECONDS = 10  # Valgrind runs a pass about fifty times as slowly.
TIMEOUT_SECONDS = 1800


def require_valgrind() -> None:
    """Raise UsageError unless Valgrind is installed."""
    if not (shutil.which("valgrind") and shutil.which("vgdb")):
        raise UsageError(
            "Counting instructions needs Valgrind, on Linux. On Debian or Ubuntu: sudo apt install valgrind"
        )


def why_not_counted(cold_seconds: float) -> str | None:
    """Return why a pass with this cold time is too slow for Valgrind, or None if it is quick enough."""
    if cold_seconds <= LONGEST_PASS_SECONDS:
        return None
    return (
        f"its cold pass takes {cold_seconds:.1f} s, and Valgrind is too slow for more than "
        f"{LONGEST_PASS_SECONDS} s, so choose a smaller size"
    )
