"""Counts the instructions of each variant that is quick enough for Valgrind, by way of `counter.py`."""

import platform
import shutil
import sys
from collections.abc import Callable, Collection
from dataclasses import replace

from tf_retracing.bench.measure.passes import Skipped
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS
from tf_retracing.errors import UsageError

LONGEST_PASS_SECONDS = 10  # Valgrind runs Python about ten times as slowly, and large kernels far more so.
TIMEOUT_SECONDS = 1800


class TooLongToCount(Skipped):
    """The variant's pass would take too long under Valgrind."""


def why_not_countable() -> str | None:
    """Return what this system lacks for counting instructions, or None if it can count them."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "Counting instructions needs Valgrind, and Linux on x86-64."
    if not shutil.which("valgrind"):
        return "Counting instructions needs Valgrind. On Debian or Ubuntu: sudo apt install valgrind"
    return None


def require_valgrind() -> None:
    """Raise UsageError unless instructions can be counted."""
    if reason := why_not_countable():
        raise UsageError(reason)


def count_instructions(
    entries: Collection[SamplerEntry],
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    progress: Callable[[str], None] = lambda line: None,
) -> Sampler:
    """Return a sampler that holds each entry's counts, or the reason why it dropped out.

    Each variant is first rehearsed without Valgrind, within `timeout`, to see how long it takes.
    """
    # Valgrind takes most of a minute to import TensorFlow, so it starts before the rehearsal.
    counted = {entry: replace(entry, side=entry.side.under_valgrind()) for entry in entries}
    native, in_valgrind = Sampler(timeout), Sampler(TIMEOUT_SECONDS, progress)
    native.count(entries, "rehearse")
    seconds = {
        entry: native.readings.pop(entry)[0]["cpu"] for entry in entries if entry not in native.dropped
    }
    for entry in (entry for entry in seconds if seconds[entry] > LONGEST_PASS_SECONDS):
        native.dropped[entry] = TooLongToCount(
            f"its cold pass takes {seconds[entry]:.1f} s of CPU time, and Valgrind is too slow for more than "
            f"{LONGEST_PASS_SECONDS} s, so choose a smaller size"
        )
    # With the longest first, the cores finish at about the same time.
    quick = sorted(seconds.keys() - native.dropped.keys(), key=lambda entry: -seconds[entry])
    in_valgrind.count((counted[entry] for entry in quick), "instructions")
    for entry in quick:
        native.readings[entry] = in_valgrind.readings[counted[entry]]
        if error := in_valgrind.dropped.get(counted[entry]):
            native.dropped[entry] = type(error)(f"under Valgrind, {error}")
    return native
