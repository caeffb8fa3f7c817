"""Appends events to a recording as they happen, so that they survive a crash or a kill."""

import contextlib
import dataclasses
import enum
import json
import mmap
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tf_retracing.recording import layout
from tf_retracing.recording.events import Build, Event
from tf_retracing.recording.phases import Thread

_BUILD_FIELDS = [field.name for field in dataclasses.fields(Build) if field.name != "counters"]


class RunLog:
    """The log in which `explain` notes the start, memory and end of the program as a whole."""

    def __init__(self, folder: Path, program: str) -> None:
        self._path = folder / layout.RUN_LOG
        header = {layout.HEADER: layout.FORMAT, "program": program, "directory": str(Path.cwd())}
        _append(self._path, [{**header, "time": time.time()}])

    def add(self, **fields: int) -> None:
        """Append a line with these fields and the current time."""
        with contextlib.suppress(OSError):  # The report then says that the run has no ending.
            _append(self._path, [{**fields, "time": time.time()}])


class ProcessLog:
    """The log of one process's events."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / layout.PROCESS_LOGS.replace("*", f"{os.getpid()}-{os.urandom(4).hex()}")
        self._counters = _Counters(self._path.with_suffix(layout.COUNTERS_SUFFIX))
        self._lock = threading.RLock()
        self._numbers: dict[tuple[type, object], int] = {}
        self._rows: dict[int, int] = {}  # Each build's row of counters, keyed by the build's index.
        self._pending: list[dict[str, Any]] = [{layout.HEADER: layout.FORMAT}]
        self._flush()

    def add(self, event: Event) -> None:
        """Append an event. A failed write is ignored here, and a reader later detects the loss."""
        with self._lock, contextlib.suppress(OSError):
            if isinstance(event, Build):
                self._rows[event.index] = self._map_counters(event)
                self.amend(event)
            elif isinstance(event, Thread):
                row = self._map_counters(event)
                self._pending.append(
                    {"event": "Thread", "row": row, "number": event.number, "name": event.name}
                )
                self._flush()
            else:
                self._pending.append({"event": type(event).__name__, **self._fields(event, event._fields)})
                self._flush()

    def amend(self, build: Build) -> None:
        """Write a build again. A reader uses the later line."""
        with self._lock, contextlib.suppress(OSError):
            if row := self._rows.get(build.index):
                self._pending.append({"event": "Build", "row": row, **self._fields(build, _BUILD_FIELDS)})
                self._flush()

    def _map_counters(self, owner: Build | Thread) -> int:
        """Move counters into the mapped file, and return their row."""
        # If a full disk makes new_row raise, this count stays too high, which tells a reader of the loss.
        self._counters.header[layout.LINES_WRITTEN] += 1
        row, owner.counters = self._counters.new_row(owner.counters)
        self._counters.header[layout.LINES_WRITTEN] -= 1
        return row

    def _flush(self) -> None:
        lines, self._pending = self._pending, []
        try:
            _append(self._path, lines)
        finally:
            self._counters.header[layout.LINES_WRITTEN] += len(lines)

    def _fields(self, record: object, names: Iterable[str]) -> dict[str, Any]:
        return {name: self._encoded(getattr(record, name)) for name in names}

    def _encoded(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is tuple:
            return [self._encoded(item) for item in value]
        if isinstance(value, enum.Enum):
            return {type(value).__name__: value.name}
        if isinstance(value, Build):
            return {"build": value.index}
        return {"part": self._number_of(value)}

    def _number_of(self, part: Any) -> int:
        """Return the number of a shared part, such as a function, and write the part if it is new."""
        key = (type(part), part)
        if key not in self._numbers:
            if isinstance(part, frozenset):
                fields = {"members": list(part)}
            else:
                fields = self._fields(part, getattr(part, "_fields", None) or part.__dataclass_fields__)
            self._pending.append({"part": type(part).__name__, **fields})
            self._numbers[key] = len(self._numbers)
        return self._numbers[key]


class _Counters:
    """Rows of integers in a mapped file.

    Counting a call there needs no write, adds no bytes, and survives SIGKILL.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._size, self._rows = path, 0, 0
        self._free = self._new_chunk()
        _, self.header = self.new_row([0] * layout.ROW)
        self.header[layout.FILE_BYTES] = self._size

    def new_row(self, values: Iterable[int]) -> tuple[int, Any]:
        """Add a row that starts with these values. Return its number and a writable view of it."""
        if not self._free:
            self._free = self._new_chunk()
            self.header[layout.FILE_BYTES] = self._size
        row, self._free = self._free[: layout.ROW], self._free[layout.ROW :]
        for column, value in enumerate(values):
            row[column] = value
        self._rows += 1
        return self._rows - 1, row

    def _new_chunk(self) -> Any:
        length = self._size or layout.FIRST_CHUNK_BYTES
        with self._path.open("a+b") as file:
            file.write(bytes(length))  # A sparse file would crash the program later if the disk filled up.
            file.flush()
            chunk = mmap.mmap(file.fileno(), length, offset=self._size)
        self._size += length
        return memoryview(chunk).cast("q")


def _append(path: Path, lines: Iterable[dict[str, Any]]) -> None:
    # The file is opened each time, since a program may close every descriptor and reuse its number.
    with path.open("ab") as file:
        file.write("".join(f"{json.dumps(line, separators=(',', ':'))}\n" for line in lines).encode())
