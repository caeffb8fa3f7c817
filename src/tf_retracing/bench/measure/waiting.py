"""The time that a process spends waiting, which its CPU time leaves out. Linux only.

On a shared core the wall clock also runs while the partner does. The kernel counts each thread's turns in the
queue, but those overlap, and so would hide a sleep. So this looks, every few milliseconds, whether any thread
of the process or of its children could run.
"""

import contextlib
import os
import time
from itertools import pairwise


class Waiting:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._looks: list[tuple[float, bool]] = [(time.perf_counter(), False)]

    def look(self) -> bool:
        """Whether it is waiting now."""
        self._looks.append((time.perf_counter(), _is_waiting(self._pid)))
        return self._looks[-1][1]

    def note_running(self) -> None:
        """A stopped process can't be looked at. This keeps the time since it was stopped from counting."""
        self._looks.append((time.perf_counter(), False))

    def seconds(self, started: float, ended: float) -> float:
        """Between two readings of `time.perf_counter`, which is the same clock in every process."""
        inside = [look for look in self._looks if started < look[0] < ended]
        if not inside:
            return 0
        looks = [(started, inside[0][1]), *inside, (ended, inside[-1][1])]
        return sum((later - earlier) * (was + now) / 2 for (earlier, was), (later, now) in pairwise(looks))


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid gives, which Python doesn't expose.


def _is_waiting(pid: int) -> bool:
    """Threads are read one by one, so they must not have passed work to one another meanwhile."""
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
    descriptor = os.open(path, os.O_RDONLY)  # Several times cheaper than `open`, and this is called often.
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
