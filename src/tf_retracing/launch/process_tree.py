"""Tracks, measures and stops the processes that a program has started."""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Callable, Collection

import psutil

from tf_retracing.launch.memory import MemoryMeter

_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.02
_SECONDS_TO_STOP = 3


class ProcessTree:
    """The descendants of this process that were started after this object was made."""

    def __init__(self) -> None:
        # This process may have children already: a shell makes the `tee` of `> >(tee log)` one.
        self._others = set(psutil.Process().children(recursive=True))
        # Descendants are remembered, because outside Linux an orphan is no longer listed among them.
        self._known: set[psutil.Process] = set()
        self._memory = MemoryMeter()
        if sys.platform == "linux":  # An orphan then becomes our child, and not init's.
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def running(self) -> list[psutil.Process]:
        """Return the descendants that are still running."""
        for process in psutil.Process().children(recursive=True):  # Parents come before their children.
            if process not in self._known and process not in self._others:
                with contextlib.suppress(psutil.Error):
                    (self._others if process.parent() in self._others else self._known).add(process)
        return [process for process in self._known if _is_running(process)]

    def resident_bytes(self, running: list[psutil.Process] | None = None) -> int:
        """Return the descendants' memory. Pass a fresh result of `running` to save listing them again."""
        return self._memory.total_bytes(self.running() if running is None else running)

    def reap_orphans(self, program: int) -> None:
        """Collect and forget the descendants that have ended, except for the program itself."""
        for process in [known for known in self._known if known.pid != program and not _is_running(known)]:
            with contextlib.suppress(ChildProcessError):
                if sys.platform == "linux" and process.is_running():
                    os.waitpid(process.pid, os.WNOHANG)
            self._known.remove(process)

    def wait_for(self, pids: Collection[int], seconds: float) -> int:
        """Wait up to `seconds` for some processes to end, and return how many are still running."""
        return self._wait(lambda process: process.pid in pids, seconds)

    def stop(self, *, gently: bool = True) -> None:
        """Kill every descendant. If `gently`, ask them to end first."""
        for end in (psutil.Process.terminate if gently else psutil.Process.kill, psutil.Process.kill):
            for process in self.running():
                with contextlib.suppress(psutil.Error):
                    end(process)
            if not self._wait(lambda _: True, _SECONDS_TO_STOP):
                return

    def _wait(self, matters: Callable[[psutil.Process], bool], seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while (left := sum(map(matters, self.running()))) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return left


def _is_running(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
