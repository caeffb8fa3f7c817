"""Reads a saved recording, even one that is still being written or was cut short."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_retracing.errors import UsageError
from tf_retracing.recording import events, layout
from tf_retracing.recording.events import Build, Function, Origin, Recording, Run, Saved
from tf_retracing.recording.phases import Phase, Span, Thread, last_spans

_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(events.Argument, events.Function, events.Maker, events.ModelCall, events.NumberUse),
        *(events.RaggedLayout, events.Site, events.Kind, events.Origin, events.Syntax),
        *(events.LateVariable, events.RetracingWarning, events.StaleCapture, events.Unseen),
        *(events.XlaTotal, events.Addition, events.Held, events.ModelSettings),
        *(events.Author, events.Loop, events.TraceBegun, events.CopiedArray, Phase, Span),
    )
}
_UNFINISHED = Function("<unfinished trace>", (), Origin.LIBRARY)
Line = dict[str, Any]


def load_saved(folder: Path) -> Saved:
    """Load the recordings in a folder and in its direct subfolders.

    Subfolders are how the runs of several machines are combined.
    """
    if not folder.exists():
        raise UsageError(f"can't open the recording {folder}: there is no such folder")
    saved, runs = Saved(), {}
    for path in _files(folder, layout.RUN_LOG):
        with _reading(path):
            if lines := _read_log(path, saved):
                runs[path.parent] = _run(lines)
    saved.runs += runs.values()
    for path in _files(folder, layout.PROCESS_LOGS):
        with _reading(path):
            saved.processes.append(_process(path, saved, runs.get(path.parent)))
    if not (saved.runs or saved.processes or saved.is_truncated):
        raise UsageError(f"{folder} is not a recording. Name a folder that `explain --save` wrote.")
    for texts, suffix in ((saved.unseen, layout.UNSEEN_SUFFIX), (saved.errors, layout.ERROR_SUFFIX)):
        texts += sorted({path.read_text("utf-8", "replace") for path in _files(folder, f"*{suffix}")})
    return saved


def load_processes(folder: Path) -> list[Recording]:
    """Load the processes of a run that has no run log. There are none if TensorFlow was never imported."""
    if errors := _files(folder, f"*{layout.ERROR_SUFFIX}"):
        raise UsageError(errors[0].read_text("utf-8", "replace"))
    return [_process(path, Saved()) for path in _files(folder, layout.PROCESS_LOGS)]


def recorded_pids(folder: Path) -> set[int]:
    """Return the ids of the processes that have started a log in a folder."""
    return set(map(_pid, folder.glob(layout.PROCESS_LOGS)))


def _pid(log: Path) -> int:
    return int(log.name.split("-")[1])


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted([*folder.glob(pattern), *folder.glob(f"*/{pattern}")])


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn any failure to read or decode a file into a UsageError."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is damaged, or is not part of a recording ({error!r})") from error


def _read_log(path: Path, saved: Saved) -> list[Line]:
    """Return the complete lines of a log, and mark `saved` as truncated if the log was cut short."""
    *whole, rest = path.read_bytes().split(b"\n")
    saved.is_truncated |= bool(rest) or not whole
    if whole and (version := json.loads(whole[0])[layout.HEADER]) > layout.FORMAT:
        raise UsageError(
            f"{path} has format {version}, and this release reads up to {layout.FORMAT}. "
            "Upgrade tf-retracing."
        )
    return [json.loads(line) for line in whole]


def _run(lines: list[Line]) -> Run:
    first, last = lines[0], lines[-1]
    return Run(
        program=first["program"],
        directory=first["directory"],
        started=first["time"],
        ended=last["time"],
        status=last.get("status"),
        memory=[(line["time"], line["memory"]) for line in lines if "memory" in line],
        left_running=last.get("left_running", 0),
        exits={line["gone"]: line["time"] for line in lines if "gone" in line},
    )


def _process(path: Path, saved: Saved, run: Run | None = None) -> Recording:
    """Load one process's log and counters."""
    # The header is read first. A running program only adds to its files, so whatever the header promises must
    # be there in the later readings.
    promised = _read_counters(path)[: layout.FORMAT_1_ROW]
    lines, numbers = _read_log(path, saved), _read_counters(path)
    saved.is_truncated |= (
        len(promised) < layout.FORMAT_1_ROW
        or len(lines) < promised[layout.LINES_WRITTEN]
        or 8 * len(numbers) < promised[layout.FILE_BYTES]
    )
    is_format_1 = bool(lines) and lines[0][layout.HEADER] == 1
    width = layout.FORMAT_1_ROW if is_format_1 else layout.ROW
    decoder = _Decoder([numbers[end - width : end] for end in range(width, len(numbers) + 1, width)])
    for line in lines[1:]:
        decoder.take(line)
    recording = decoder.recording
    recording.builds.sort(key=lambda build: build.index)
    recording.has_phases, recording.pid = not is_format_1, _pid(path)
    compiled = {build.parent.index for build in recording.builds if build.xla_compiles and build.parent}
    for thread in recording.threads.values():
        for span in last_spans(thread, list(recording.spans.values()), compiled):
            recording.add(span)
    times = [span.end or span.start for span in recording.spans.values()]
    recording.ended = max([*times, run.exits.get(recording.pid, run.ended) if run else 0.0])
    return recording


def _read_counters(log: Path) -> list[int]:
    path = log.with_suffix(layout.COUNTERS_SUFFIX)
    data = path.read_bytes() if path.exists() else b""
    return memoryview(data[: len(data) - len(data) % 8]).cast("q").tolist()


class _Decoder:
    """Rebuilds a Recording from the lines of one process's log."""

    def __init__(self, rows: list[list[int]]) -> None:
        self.recording = Recording(saw_tensorflow=True)
        self._rows = rows
        self._parts: list[object] = []
        self._builds: dict[int, Build] = {}

    def take(self, line: Line) -> None:
        """Decode one line, which is either an event or a part that later lines refer to by number."""
        fields = {name: self._decoded(value) for name, value in line.items()}
        if part := fields.pop("part", None):
            self._parts.append(
                frozenset(fields["members"]) if part == "frozenset" else _TYPES[part](**fields)
            )
        elif (event := fields.pop("event")) == "Build":
            self._fill(self._build(fields["index"]), fields)
        elif event == "Thread":
            counters = self._rows[fields["row"]] if fields["row"] < len(self._rows) else [0] * layout.ROW
            self.recording.add(Thread(fields["number"], fields["name"], counters))
        else:
            self.recording.add(_TYPES[event](**fields))

    def _fill(self, build: Build, fields: Line) -> None:
        if (row := fields.pop("row")) >= len(self._rows):
            return  # The build's counters were lost. With no runs, it would be mistaken for a wasted trace.
        if build.function is _UNFINISHED:
            self.recording.add(build)
        build.counters = self._rows[row]
        for name, value in fields.items():
            setattr(build, name, value)

    def _build(self, index: int) -> Build:
        """Return the build with this index, or a placeholder if its line hasn't been read yet.

        A nested trace is written before the trace around it, which may never finish.
        """
        if index not in self._builds:
            self._builds[index] = Build(_UNFINISHED, index, None, None, None, is_first=True)
        return self._builds[index]

    def _decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._decoded, value))
        if not isinstance(value, dict):
            return value
        [(kind, key)] = value.items()
        if kind == "part":
            return self._parts[key]
        return self._build(key) if kind == "build" else _TYPES[kind][key]
