"""Gives the processes on one core their turns, by stopping all the others. Linux only.

Left to itself, the kernel switches to a partner whenever a thread hands work to another, as it does in every
call of a tf.function. Short calls then take several times as long, by a factor that depends on where each
side's code happens to lie in memory, so that even two sides with the same code differ in all their samples.
"""

import contextlib
import os
import random
import signal
import time
from collections.abc import Collection, Mapping

from tf_retracing.bench.measure.waiting import POLL_SECONDS, WaitingMeter, cpu_seconds

# This limit, by the wall clock, ends the turn of a process whose children do its work.
_LONGEST_TURN_SECONDS = 0.1


class TurnScheduler:
    """A context manager that lets one process run at a time, for one stage.

    Each process leads a process group, which holds its children. A waiting process is never stopped: its
    sleep would go unmeasured, and a stopped process may hold the lock that it waits for.
    """

    def __init__(self, expected_seconds: Mapping[int, float], turn_seconds: float) -> None:
        self._expected, self._turn_seconds = expected_seconds, turn_seconds
        self._taken = dict.fromkeys(expected_seconds, 0)
        self._stopped: set[int] = set()
        self._holder: int | None = None
        self._turn_started = self._cpu_at_its_start = 0.0
        self.watches = {pid: WaitingMeter(pid) for pid in expected_seconds}

    def __enter__(self) -> "TurnScheduler":
        for pid in self._expected:
            self._stop(pid)
        return self

    def __exit__(self, *exception: object) -> None:
        for pid in list(self._stopped):
            self._resume(pid)

    def advance(self, busy: Collection[int]) -> None:
        """Hand the core to the next process if a turn is over, and then sleep until the next poll."""
        ready = [pid for pid in busy if pid in self._stopped or not self.watches[pid].poll()]
        if ready and (self._holder not in ready or self._has_had_its_turn(self._holder)):
            # A process that always ran after the same other would always find that other's data in the
            # caches.
            random.shuffle(ready)
            self._holder = min(ready, key=lambda pid: (self._progress(pid), pid == self._holder))
            self._taken[self._holder] += 1
            self._turn_started, self._cpu_at_its_start = time.perf_counter(), _used(self._holder)
        for pid in ready:
            if pid != self._holder and pid not in self._stopped:
                self.watches[pid].poll(with_readers=True)
                self._stop(pid)
        if self._holder in self._stopped:
            self._resume(self._holder)
        time.sleep(POLL_SECONDS)

    def _has_had_its_turn(self, pid: int) -> bool:
        """Return whether a turn is over. Turns are CPU time, of which a crowded core may give little."""
        is_overdue = time.perf_counter() - self._turn_started >= _LONGEST_TURN_SECONDS
        return is_overdue or _used(pid) - self._cpu_at_its_start >= self._turn_seconds

    def _progress(self, pid: int) -> float:
        """Return a process's turns so far, relative to its expected time. The lowest runs next.

        A shorter process thus gets fewer turns and all end together. Otherwise the longer one would finish
        alone, under different noise.
        """
        return (self._taken[pid] + 0.5) / self._expected[pid]

    def _stop(self, pid: int) -> None:
        self._stopped.add(pid)
        _send(pid, signal.SIGSTOP)

    def _resume(self, pid: int) -> None:
        self._stopped.remove(pid)
        self.watches[pid].note_running()
        _send(pid, signal.SIGCONT)


def _used(pid: int) -> float:
    with contextlib.suppress(OSError):  # It has died.
        return cpu_seconds(pid)
    return 0


def _send(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):  # Its job reports that it died.
        os.killpg(group, number)
