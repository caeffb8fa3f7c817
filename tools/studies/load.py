"""Keeps the machine busy for a benchmark, and says how busy it really was."""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

import psutil

# It ends with its parent, whose pipe it watches, even if that is killed.
_BUSY = "import select\nwhile not select.select([0], [], [], 0)[0]: sum(range(100_000))"
_SECONDS_BETWEEN_LOOKS = 5


@dataclass
class Load:
    busy_processes: int
    _looks: list[float] = field(default_factory=list)

    def look(self) -> None:
        self._looks.append(psutil.getloadavg()[0])

    def described(self) -> dict[str, float]:
        """The load average counts the benchmark's own processes, and whatever else ran on the machine."""
        self.look()
        load = round(fmean(self._looks), 1)
        return {"busy_processes": self.busy_processes, "load_average": load, "cores": psutil.cpu_count()}


@contextlib.contextmanager
def beside_busy_processes(count: int) -> Iterator[Load]:
    load, is_over = Load(count), threading.Event()

    def watch() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            load.look()

    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(subprocess.Popen([sys.executable, "-c", _BUSY], stdin=subprocess.PIPE))
        stack.callback(is_over.set)
        threading.Thread(target=watch, daemon=True).start()
        yield load
