"""Measures the time that a process spends waiting, which its CPU time leaves out. Linux only.

On a shared core, the wall clock also runs while other processes do. The kernel counts each thread's time in
the run queue, but those times overlap, so subtracting them would hide a sleep. This module therefore polls
the state of each thread of the process and of its children, every few milliseconds.
"""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

POLL_SECONDS = 0.002
_LOOK_SECONDS = 0.1  # How long a thread is watched after the work, to see whether it wakes.
_MOST_LOOKS = 10
_POLLS_PER_LOOK = 10
# A thread that is blocked in one of these kernel functions waits for another thread, a child or a signal.
_INNER_WAITS = (b"futex", b"pipe", b"do_wait", b"signal", b"do_syscall")


class _Poll(NamedTuple):
    time: float
    is_waiting: bool
    readers: frozenset[str] = frozenset()


class _Waits(NamedTuple):
    first: float  # The times of the first and the last poll that found a reader waiting.
    last: float
    seconds: float


class WaitingMeter:
    """Adds up the time that one process waits, from repeated polls of its state.

    A *reader* is a background thread that is asleep or waits for a disk or the network. All times are
    readings of `time.perf_counter`, which processes share.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._polls = [_Poll(time.perf_counter(), is_waiting=False)]

    @property
    def readers(self) -> set[str]:
        """Return every thread that a poll found to be a reader."""
        return {thread for poll in self._polls for thread in poll.readers}

    def poll(self, *, with_readers: bool = False) -> bool:
        """Note and return whether the whole process is waiting now. Finding its readers takes longer."""
        readers = frozenset(_readers(self._pid) if with_readers else ())
        self._polls.append(_Poll(time.perf_counter(), _is_waiting(self._pid), readers))
        return self._polls[-1].is_waiting

    def note_running(self) -> None:
        """Note that a stopped process is being resumed, so that its time stopped doesn't count as waiting."""
        self._polls.append(_Poll(time.perf_counter(), is_waiting=False))

    def seconds(self, started: float, ended: float) -> float:
        """Return the time in which no thread could run."""
        return sum(seconds for poll, seconds in self._weighted(started, ended) if poll.is_waiting)

    def longest_reader_wait(self, started: float, ended: float) -> float:
        """Return the longest total wait of readers that ran one after another. The work takes at least that.

        Call this once the work is done. A *timer*, such as a heartbeat or a progress display, is left out.
        It is a reader that goes on waiting afterwards, or that waits to the end and never holds the work up.
        """
        polls = list(self._weighted(started, ended))
        last_quarter = ended - (ended - started) / 4
        late = {thread for poll, _ in polls if poll.time > last_quarter for thread in poll.readers}
        awaited = {thread for poll, _ in polls if poll.is_waiting for thread in poll.readers}
        timers = (_timers(self._pid) if self.readers else set()) | (late - awaited)
        waits: dict[str, _Waits] = {}
        for poll, seconds in polls:
            for thread in poll.readers - timers:
                first, _, total = waits.get(thread, (poll.time, 0, 0))
                waits[thread] = _Waits(first, poll.time, total + seconds)
        chains: list[_Waits] = []  # For each reader, the longest chain that ends with it.
        for reader in sorted(waits.values()):
            before = max((chain.seconds for chain in chains if chain.last < reader.first), default=0)
            chains.append(reader._replace(seconds=before + reader.seconds))
        return max((chain.seconds for chain in chains), default=0)

    def _weighted(self, started: float, ended: float) -> Iterator[tuple[_Poll, float]]:
        """Yield each poll between two times, with the seconds that lie nearer to it than to any other."""
        inside = [poll for poll in self._polls if started < poll.time < ended]
        bounds = [started, *((one.time + other.time) / 2 for one, other in pairwise(inside)), ended]
        return zip(inside, (later - earlier for earlier, later in pairwise(bounds)), strict=False)


def sleepers(pids: Collection[int]) -> set[str]:
    """Return the readers that stay in one long wait, as one of tf.data's threads does."""
    before = _waits_so_far(pids)
    time.sleep(_LOOK_SECONDS if before else 0)
    return _asleep_since(before, pids)


def _timers(pid: int) -> set[str]:
    """Return the readers that go on waiting although the work is done, as a heartbeat does.

    A thread that reads for the work comes to rest, because it ends or its buffer fills. A timer with a long
    period may not wake while it is watched. It is still waiting, so it counts too.
    """
    for _ in range(_MOST_LOOKS):
        before = _waits_so_far([pid])
        seen = _readers_during_one_look(pid)
        no_reader_woke = seen <= _asleep_since(before, [pid])
        if no_reader_woke:
            break
    return seen


def _readers_during_one_look(pid: int) -> set[str]:
    """Return the readers that any of several polls finds, since one poll can fall between two waits."""
    found: set[str] = set()
    for _ in range(_POLLS_PER_LOOK):
        time.sleep(_LOOK_SECONDS / _POLLS_PER_LOOK)
        found.update(_readers(pid))
    return found


def _asleep_since(earlier_waits: set[tuple[str, bytes]], pids: Collection[int]) -> set[str]:
    """Return the readers that haven't woken since an earlier call of `_waits_so_far`."""
    # An entry is a thread with its number of waits. A thread that woke has a new number, so it drops out.
    return {thread for thread, _ in earlier_waits & _waits_so_far(pids)}


def _waits_so_far(pids: Collection[int]) -> set[tuple[str, bytes]]:
    """Return each reader, with the kernel's count of the times that it has given up its core."""
    counts = set()
    for thread in (thread for pid in pids for thread in _readers(pid)):
        with contextlib.suppress(OSError):
            counts.add((thread, _read(f"{thread}/status").partition(b"\nvoluntary_ctxt_switches:")[2]))
    return counts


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
        used, threads = cpu_seconds(pid), _threads(pid)
        if any(_read(f"{thread}/stat").rpartition(b") ")[2].startswith(b"R") for thread in threads):
            return False
        children = (child for thread in threads for child in _children(thread))
        return all(map(_is_waiting, children)) and cpu_seconds(pid) == used
    return False


def _readers(pid: int) -> list[str]:
    """Return the threads of a process and its children that wait for something outside, but the main one."""
    return [thread for thread in _waiting_outside(pid) if thread != f"/proc/{pid}/task/{pid}"]


def _waiting_outside(pid: int) -> Iterator[str]:
    with contextlib.suppress(OSError):  # The process has just ended.
        for thread in _threads(pid):
            with contextlib.suppress(OSError):
                blocked_in = _read(f"{thread}/wchan")
                if blocked_in != b"0" and not any(name in blocked_in for name in _INNER_WAITS):
                    yield thread
                for child in _children(thread):
                    yield from _waiting_outside(child)


def _threads(pid: int) -> list[str]:
    return [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]  # noqa: PTH208


def _children(thread: str) -> list[int]:
    try:
        return list(map(int, _read(f"{thread}/children").split()))
    except FileNotFoundError:  # A kernel may be built without this file.
        return []


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)  # This is several times cheaper than `open`, and is called often.
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)
