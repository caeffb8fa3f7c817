"""Keeps the machine busy for a benchmark, and says how busy it really was."""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

import psutil

# The busy process watches its parent's pipe, so it ends even if the parent is killed.
_BUSY = "import select\nwhile not select.select([0], [], [], 0)[0]: sum(range(100_000))"
_POLL_SECONDS = 5


@dataclass
class LoadMeter:
    """The machine's load average, polled while a study runs."""

    busy_processes: int
    _averages: list[float] = field(default_factory=list)

    def poll(self) -> None:
        """Note the present load average."""
        self._averages.append(psutil.getloadavg()[0])

    def described(self) -> dict[str, float]:
        """Return the figures to store. The load includes the study's own processes and any others."""
        self.poll()
        load = round(fmean(self._averages), 1)
        return {"busy_processes": self.busy_processes, "load_average": load, "cores": psutil.cpu_count()}


@contextlib.contextmanager
def beside_busy_processes(count: int) -> Iterator[LoadMeter]:
    """Keep `count` processes spinning during the block, and yield a meter of the load."""
    load, is_over = LoadMeter(count), threading.Event()

    def watch() -> None:
        while not is_over.wait(_POLL_SECONDS):
            load.poll()

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(subprocess.Popen([sys.executable, "-c", _BUSY], stdin=subprocess.PIPE))
        stack.callback(is_over.set)
        threading.Thread(target=watch, daemon=True).start()
        yield load
