"""One process's file of calls, and its count of them."""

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
    def __init__(self, folder: Path, max_calls: int | None) -> None:
        self._folder, self._max_calls = folder, max_calls
        self.begin()
        self.note_imports()  # By the end, Python has taken the script's name out of its module.

    def begin(self) -> None:
        """Also in a forked child, which counts for itself."""
        self.summariser = Summariser()
        self.changed_variables: dict[str, Any] = {}
        self._path = self._folder / f"{os.getpid()}.calls"
        self._counts: Counter[str] = Counter()
        self._lock = threading.RLock()
        self._zero = Clock(time.perf_counter(), time.process_time(), time.time())

    def clock(self) -> Clock:
        zero = self._zero
        return Clock(time.perf_counter() - zero.seconds, time.process_time() - zero.cpu_seconds, zero.started)

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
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
        """The number of the call that is about to be made. Past the limit, this waits to be stopped."""
        with self._lock:
            if self._counts.total() == self._max_calls:
                self.end()
                self._path.with_suffix(CUT_SUFFIX).touch()
                threading.Event().wait()
            self._counts[function] += 1
            return self._counts[function]

    def add(self, entry: Entry) -> None:
        with self._lock, self._path.open("ab") as file:
            pickle.dump(entry, file)

    def end(self) -> None:
        clock, last = self.clock(), Summariser()
        variables = tuple(last.value(name, each) for name, each in list(self.changed_variables.items()))
        has_gpu = bool(sys.modules["tensorflow"].config.get_visible_devices("GPU"))
        self.add(Ended(clock, variables, has_gpu))
        self.note_imports()

    def note_imports(self) -> None:
        self.add(Imported(tuple(_users_files())))


def _users_files() -> Iterator[str]:
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(Exception):  # Past a lazy module's own way of getting attributes.
            file = object.__getattribute__(module, "__dict__")["__file__"]
            if file.endswith(".py") and GENERATED not in file and is_users(file, f"{name}."):
                yield file
