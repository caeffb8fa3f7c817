"""Measures the time that a process spends waiting, which its CPU time leaves out. Linux only.

On a shared core, the wall clock also runs while other processes do. The kernel counts each thread's time in
the run queue, but those times overlap, so subtracting them would hide a sleep. This module therefore polls,
every few milliseconds, whether any thread of the process or of its children could run.
"""

import contextlib
import os
import time
from itertools import pairwise


class WaitingMeter:
    """Adds up the time that one process waits, from repeated polls of its state."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._polls: list[tuple[float, bool]] = [(time.perf_counter(), False)]

    def poll(self) -> bool:
        """Note and return whether the process is waiting now."""
        self._polls.append((time.perf_counter(), _is_waiting(self._pid)))
        return self._polls[-1][1]

    def note_running(self) -> None:
        """Note that a stopped process is being resumed, so that its time stopped doesn't count as waiting."""
        self._polls.append((time.perf_counter(), False))

    def seconds(self, started: float, ended: float) -> float:
        """Return the waiting between two readings of `time.perf_counter`, which all processes share."""
        inside = [poll for poll in self._polls if started < poll[0] < ended]
        if not inside:
            return 0
        polls = [(started, inside[0][1]), *inside, (ended, inside[-1][1])]
        return sum((later - earlier) * (was + now) / 2 for (earlier, was), (later, now) in pairwise(polls))


def cpu_seconds(pid: int) -> float:
    """Return the CPU time that another process has used."""
    # This is the clock ID from clock_getcpuclockid, which Python doesn't expose.
    return time.clock_gettime(~pid << 3 | 2)


def _is_waiting(pid: int) -> bool:
    """Return whether no thread of a process, or of its children, could run.

    Threads are read one by one and may pass work to one another meanwhile, so the CPU time must also be
    unchanged.
    """
    with contextlib.suppress(OSError):  # Something has just ended, so it wasn't waiting.
        used = cpu_seconds(pid)
        threads = [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]  # noqa: PTH208
        if any(_read(f"{thread}/stat").rpartition(b") ")[2].startswith(b"R") for thread in threads):
            return False
        children = (int(child) for thread in threads for child in _children(thread))
        return all(map(_is_waiting, children)) and cpu_seconds(pid) == used
    return False


def _children(thread: str) -> list[bytes]:
    try:
        return _read(f"{thread}/children").split()
    except FileNotFoundError:  # A kernel may be built without this file.
        return []


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)  # This is several times cheaper than `open`, and is called often.
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
