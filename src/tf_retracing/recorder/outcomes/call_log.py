"""Writes one process's log of calls during a trial."""

import contextlib
import os
import pickle
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_retracing.recorder.callers import GENERATED, is_users
from tf_retracing.recorder.outcomes.summaries import Summariser
from tf_retracing.recording.calls import CUT_SUFFIX, Clock, Ended, Entry, Imported


class CallLog:
    """One process's log of calls, with its call counts and its clock."""

    def __init__(self, folder: Path, max_calls: int | None) -> None:
        self._folder, self._max_calls = folder, max_calls
        self.begin()
        self.note_imports()  # By the time it exits, Python has removed the script's `__file__`.

    def begin(self) -> None:
        """Start a new log. A forked child calls this too, since it counts its own calls."""
        self.summariser = Summariser()
        self.changed_variables: dict[str, Any] = {}
        self._path = self._folder / f"{os.getpid()}.calls"
        self._counts: Counter[str] = Counter()
        self._lock = threading.RLock()
        self._zero = Clock(time.perf_counter(), time.process_time(), time.time())

    def clock(self) -> Clock:
        """Return the time since the log began, excluding `untimed` blocks."""
        zero = self._zero
        return Clock(time.perf_counter() - zero.seconds, time.process_time() - zero.cpu_seconds, zero.started)

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """Leave a block's time out of the clock."""
        seconds, cpu_seconds = time.perf_counter(), time.thread_time()
        try:
            yield
        finally:
            self._zero = Clock(
                self._zero.seconds + time.perf_counter() - seconds,
                self._zero.cpu_seconds + time.thread_time() - cpu_seconds,
                self._zero.started,
            )

    def count(self, function: str) -> int:
        """Return the number of the call about to be made. At the limit, wait to be stopped instead."""
        with self._lock:
            if self._counts.total() == self._max_calls:
                self.end()
                self._path.with_suffix(CUT_SUFFIX).touch()
                threading.Event().wait()
            self._counts[function] += 1
            return self._counts[function]

    def add(self, entry: Entry) -> None:
        """Append an entry."""
        with self._lock, self._path.open("ab") as file:
            pickle.dump(entry, file)

    def end(self) -> None:
        """Log the end of the process, with the last value of each changed variable."""
        clock, last = self.clock(), Summariser()
        changed = list(self.changed_variables.items())
        variables = tuple(last.value(name, variable) for name, variable in changed)
        has_gpu = bool(sys.modules["tensorflow"].config.get_visible_devices("GPU"))
        self.add(Ended(clock, variables, has_gpu))
        self.note_imports()

    def note_imports(self) -> None:
        """Log the files of the user's modules that have been imported so far."""
        self.add(Imported(tuple(_users_files())))


def _users_files() -> Iterator[str]:
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(Exception):
            # Going through `object` avoids triggering a lazy module's import.
            file = object.__getattribute__(module, "__dict__")["__file__"]
            if file.endswith(".py") and GENERATED not in file and is_users(file, f"{name}."):
                yield file
