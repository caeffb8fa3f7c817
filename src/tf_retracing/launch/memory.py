"""Measures the memory of a program's processes together."""

import contextlib
import sys
import time
from collections.abc import Sequence

import psutil

# Reading how pages are shared walks every page table, which is slow. So after each reading, the meter waits
# this many times as long as the reading took.
_REST_FACTOR = 20


class MemoryMeter:
    """Adds up the memory of several processes, and counts a page that they share only once."""

    def __init__(self) -> None:
        self._counted_elsewhere: dict[psutil.Process, int] = {}  # As of the latest reading.
        self._next_reading = 0.0

    def total_bytes(self, processes: Sequence[psutil.Process]) -> int:
        """Return the resident memory of the processes together."""
        if len(processes) < 2 or sys.platform != "linux":  # Other systems don't tell a process's share.
            return sum(map(_resident_bytes, processes))
        if time.monotonic() >= self._next_reading:
            start = time.thread_time()
            self._counted_elsewhere = {process: _others_share(process) for process in processes}
            self._next_reading = time.monotonic() + _REST_FACTOR * (time.thread_time() - start)
        resident = {process: _resident_bytes(process) for process in processes}
        # A process that is newer than the reading is left out, since it may be a fork that owns nothing yet.
        shares = sum(
            max(resident.get(process, 0) - size, 0) for process, size in self._counted_elsewhere.items()
        )
        # Other programs share the same libraries, so the sum can be less than what one process holds.
        return max(shares, *resident.values())


def _resident_bytes(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _others_share(process: psutil.Process) -> int:
    """Return the part of a process's resident memory that is charged to others who share its pages.

    This is the resident size less the proportional set size, which divides each page among those who map it.
    """
    with contextlib.suppress(psutil.Error):
        memory = process.memory_full_info()
        return max(int(memory.rss - memory.pss), 0)
    return 0
