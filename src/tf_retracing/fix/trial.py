"""Runs the program, as it is or with edited copies of its files, and gathers what happened."""

import json
import os
import re
import textwrap
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tf_retracing.fix.problem import Problem, find_problems
from tf_retracing.launch import Target, run_unattended
from tf_retracing.recording import calls
from tf_retracing.recording.calls import Call, Ended, Started
from tf_retracing.recording.loading import load_processes

Sources = Mapping[Path, bytes]  # Edited contents, by the real path of the file that they stand for.

# A later run is stopped once it has taken so many times as long as the first, and so many seconds more.
PATIENCE, PATIENCE_SECONDS = 2, 10
_QUIET_SECONDS = 2  # For other processes to reach their last call too.
_ERROR = re.compile(r"^\s*(?:\w+\.)*(\w+(?:Error|Exception): .*)", re.MULTILINE)
_SHOWN_LINES, _SHOWN_CHARACTERS = 8, 200


@dataclass(frozen=True)
class Trial:
    """One run of the program."""

    sources: Sources
    status: int | None  # None if it was stopped.
    is_cut: bool  # Whether that was at its last allowed call.
    stdout: str
    stderr: str
    calls: list[Call]
    last_states: list[Ended]
    is_concurrent: bool  # Whether several processes or threads made calls, in no fixed order.
    problems: list[Problem]
    processes: int
    traces: int
    xla_compiles: int
    seconds: float  # Without importing TensorFlow, observing the calls and shutting Python down.
    peak_bytes: int

    @property
    def failure(self) -> str | None:
        """How it ended, if not well."""
        if self.is_cut or self.status == 0:
            return None
        if self.status is None:
            return "took far longer than the first run, and was stopped"
        if self.status < 0:
            return f"was ended by signal {-self.status}"
        errors = _ERROR.findall(self.stderr)
        return (
            f"raised {textwrap.shorten(errors[-1], _SHOWN_CHARACTERS, placeholder=' …')}"
            if errors
            else f"exited with status {self.status}"
        )

    @property
    def last_errors(self) -> list[str]:
        return self.stderr.rstrip().splitlines()[-_SHOWN_LINES:]


class Runner:
    def __init__(self, target: Target, max_calls: int | None, progress: Callable[[str], None]) -> None:
        self.runs = 0
        self._target, self._max_calls, self._progress = target, max_calls, progress
        self._time_limit = float("inf")

    def run(self, sources: Sources, purpose: str, *, eager: str | None = None) -> Trial:
        """The `tf.function` named by `eager` runs as if it had no decorator."""
        self.runs += 1
        self._progress(f"Run {self.runs}: {purpose}")
        with TemporaryDirectory(prefix="tf-retracing-", ignore_cleanup_errors=True) as name:
            folder, start = Path(name), time.time()
            copies = {str(path): str(folder / f"{index}.py") for index, path in enumerate(sources)}
            for path, content in sources.items():
                Path(copies[str(path)]).write_bytes(content)
            settings = {"copies": copies, "max_calls": self._max_calls, "eager": eager}
            (folder / calls.SETTINGS).write_text(json.dumps(settings))
            trial = self._run_in(folder, sources, start)
        if self.runs == 1:
            self._time_limit = PATIENCE * (time.time() - start) + PATIENCE_SECONDS
        return trial

    def _run_in(self, folder: Path, sources: Sources, start: float) -> Trial:
        variables = {
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
            "PYTHONUNBUFFERED": "1",  # What it printed must survive a cut.
            "PYTHONDONTWRITEBYTECODE": "1",
            "MPLBACKEND": "Agg",  # A window would wait to be closed.
        }
        ending = run_unattended(
            self._target, folder, variables, lambda: _is_cut(folder) or time.time() > start + self._time_limit
        )
        logs = [list(calls.read_entries(path)) for path in sorted(folder.glob(calls.CALL_LOGS))]
        by_process = [[entry for entry in log if isinstance(entry, Call)] for log in logs]
        made = [call for each in by_process for call in each]
        threads = {(index, call.thread) for index, each in enumerate(by_process) for call in each}
        is_cut = ending.status is None and any(folder.glob(f"*{calls.CUT_SUFFIX}"))
        entries = [entry for log in logs for entry in log]
        last_states = [entry for entry in entries if isinstance(entry, Ended)]
        imported = min((entry.time for entry in entries if isinstance(entry, Started)), default=start)
        ended = max((state.time for state in last_states), default=ending.time)
        observing = max((call.observing_seconds for call in made), default=0)
        processes = load_processes(folder)
        return Trial(
            sources=sources,
            status=ending.status,
            is_cut=is_cut,
            stdout=ending.stdout.decode(errors="backslashreplace"),
            stderr=ending.stderr.decode(errors="backslashreplace"),
            calls=made,
            last_states=last_states,
            is_concurrent=len(threads) > 1,
            problems=find_problems(processes, made, is_partial=is_cut),
            processes=len(processes),
            traces=sum(process.traces for process in processes),
            xla_compiles=sum(process.xla_compiles for process in processes),
            seconds=ended - imported - observing,
            peak_bytes=ending.peak_bytes,
        )


def _is_cut(folder: Path) -> bool:
    """Whether a process has made its last call, and every other has too or has gone quiet."""
    logs = list(folder.glob(calls.CALL_LOGS))
    others = [log for log in logs if not log.with_suffix(calls.CUT_SUFFIX).exists()]
    return len(others) < len(logs) and all(
        time.time() - log.stat().st_mtime > _QUIET_SECONDS for log in others
    )
