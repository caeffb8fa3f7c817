"""Measures how much memory a pass leaves allocated."""

import ctypes
import gc
import sys

import psutil


class MemoryGrowth:
    """The growth of this process's own resident memory since the object was made."""

    def __init__(self) -> None:
        self._before = _held_bytes()

    def read(self) -> int:
        """Return the growth so far, in bytes."""
        # Memory can shrink only where the allocator can't be told to release freed pages, as on macOS.
        return max(0, _held_bytes() - self._before)


def _held_bytes() -> int:
    gc.collect()
    # TensorFlow's start-up leaves megabytes of freed pages with glibc. Counted at the start, they would hide
    # the growth of a pass that reuses them, or turn it negative if glibc gave them back meanwhile.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    usage = psutil.Process().memory_info()
    return usage.rss - getattr(usage, "shared", 0)  # Shared pages hold libraries' code, so they don't count.
