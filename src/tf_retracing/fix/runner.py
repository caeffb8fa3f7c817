"""Runs the program, as it is or with edited copies of its files, and gathers what happened."""

import json
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.fix.protection.choice import fallback_protection
from tf_retracing.fix.protection.method import Protection
from tf_retracing.fix.trial import Sources, Trial
from tf_retracing.fix.verify.files import read_written
from tf_retracing.launch import Ending, PipedInput, Target, run_unattended
from tf_retracing.recorder import recording_environment
from tf_retracing.recording import calls, layout
from tf_retracing.recording.calls import Batches, Call, Ended, Imported, Observed, Probed, Traced
from tf_retracing.recording.loading import load_processes

# A later run is stopped after PATIENCE times the first run's duration, plus PATIENCE_SECONDS.
PATIENCE, PATIENCE_SECONDS = 2, 20
_QUIET_SECONDS = 2  # A process that logs no call for this long is taken to have made its last.
_VARIABLES = {
    "PYTHONUNBUFFERED": "1",  # What a run printed must survive when --max-calls stops the run.
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "Agg",  # A plot's window would wait to be closed.
}
EntryType = TypeVar("EntryType")


class Runner:
    """Runs one program as often as the search asks, with its writes kept away from the user's files."""

    def __init__(
        self,
        target: Target,
        protection: Protection,
        stdin: PipedInput,
        max_calls: int | None,
        progress: Callable[[str], None],
    ) -> None:
        self.runs, self._protection = 0, protection
        self._target, self._stdin, self._max_calls, self._progress = target, stdin, max_calls, progress
        self._time_limit = float("inf")

    def first_run(self) -> Trial:
        """Run the program with no edit, and set the time limit of later runs.

        If the protection of the user's files may have made the run fail, try again with another protection.
        """
        first = self.run({}, "as it is")
        while first.failure and (other := fallback_protection(self._protection, first.stderr)):
            self._protection = other
            first = self.run({}, "as it is, with a private copy of what it couldn't change")
        self._time_limit = PATIENCE * (first.span[1] - first.span[0]) + PATIENCE_SECONDS
        return first

    def run(self, sources: Sources, purpose: str, **options: Any) -> Trial:
        """Run the program with `sources` in place of its files. The options are fields of `TrialSettings`."""
        self.runs += 1
        self._progress(f"Run {self.runs}: {purpose}")
        with TemporaryDirectory(dir=self._protection.folders.scratch, ignore_cleanup_errors=True) as name:
            folder, copies = Path(name), {}
            for index, (path, content) in enumerate(sources.items()):
                (copy := folder / f"{index}.py").write_bytes(self._protection.with_private_paths(content))
                copies[str(path)] = copies[str(self._protection.seen_as(path))] = str(copy)
            settings = calls.TrialSettings(copies, self._max_calls, **options)
            (folder / calls.SETTINGS).write_text(json.dumps(settings._asdict()))
            command, environment = self._protection.prepare(
                self._target.command, {"PYTHONHASHSEED": "0", **recording_environment(folder), **_VARIABLES}
            )
            start = time.time()

            def should_stop() -> bool:
                return _is_cut(folder) or time.time() > start + self._time_limit

            with self._stdin.from_the_start() as stdin:
                ending = run_unattended(command, environment, stdin, folder, should_stop)
            return self._gather(folder, sources, start, ending)

    def _gather(self, folder: Path, sources: Sources, start: float, ending: Ending) -> Trial:
        """Read the logs that a run left in its folder, with private paths turned back into real ones."""
        real = self._protection.with_real_paths
        for path in folder.glob(layout.PROCESS_LOGS):
            path.write_bytes(real(path.read_bytes()))
        processes = load_processes(folder)
        logs = [list(calls.read_entries(path)) for path in sorted(folder.glob(calls.CALL_LOGS))]
        entries = [entry for log in logs for entry in log]
        threads = {(index, call.thread) for index, log in enumerate(logs) for call in _of(Call, log)}
        readings = [[entry.clock for entry in log if isinstance(entry, Call | Ended)] for log in logs]
        clocks = [own[-1] for own in readings if own]  # Each process's last reading.
        imported_at = min((clock.started for clock in clocks), default=start)
        is_cut = ending.status is None and any(folder.glob(f"*{calls.CUT_SUFFIX}"))
        observed = Observed(
            _of(Batches, entries),
            [
                traced._replace(site=traced.site._replace(file=self._real(traced.site.file)))
                for traced in _of(Traced, entries)
            ],
            sorted({self._real(file) for modules in _of(Imported, entries) for file in modules.files}),
            is_cut,
        )
        written, holds_results = self._protection.written(), self._protection.folders.holds_results
        if written:
            written = {path: copy for path, copy in written.items() if holds_results(path)}
        return Trial(
            sources=sources,
            status=ending.status,
            is_cut=is_cut,
            stdout=real(ending.stdout).decode(errors="backslashreplace"),
            stderr=real(ending.stderr).decode(errors="backslashreplace"),
            files=None if written is None else read_written(written),
            calls=_of(Call, entries),
            last_states=_of(Ended, entries),
            probes=_of(Probed, entries),
            is_concurrent=len(threads) > 1,
            problems=find_problems(processes, observed),
            processes=len(processes),
            traces=sum(process.traces for process in processes),
            xla_compiles=sum(process.xla_compiles for process in processes),
            seconds=max((clock.started + clock.seconds for clock in clocks), default=ending.time)
            - imported_at,
            cpu_seconds=sum(clock.cpu_seconds for clock in clocks),
            peak_bytes=ending.peak_bytes,
            has_gpu=any(ended.has_gpu for ended in _of(Ended, entries)),
            span=(start, ending.time),
        )

    def _real(self, file: str) -> str:
        return os.fsdecode(self._protection.with_real_paths(os.fsencode(file)))


def _of(kind: type[EntryType], entries: Iterable[object]) -> list[EntryType]:
    return [entry for entry in entries if isinstance(entry, kind)]


def _is_cut(folder: Path) -> bool:
    """Return whether --max-calls should stop the run.

    That is so once one process has reached the limit, and each of the others has reached it or gone quiet.
    """
    logs = list(folder.glob(calls.CALL_LOGS))
    running = [log for log in logs if not log.with_suffix(calls.CUT_SUFFIX).exists()]
    are_quiet = (time.time() - log.stat().st_mtime > _QUIET_SECONDS for log in running)
    return len(running) < len(logs) and all(are_quiet)
