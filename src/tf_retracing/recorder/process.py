"""Records a whole process, and any that it forks, into a folder."""

import atexit
import contextlib
import os
from pathlib import Path

from tf_retracing.recorder.session import attached
from tf_retracing.recorder.startup.after_import import ImportTimer
from tf_retracing.recording import Build, Event, calls, layout
from tf_retracing.recording.saving import ProcessLog


def recording_environment(folder: Path) -> dict[str, str]:
    """Return this process's environment, plus the variables that make a Python record itself in `folder`."""
    path = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    return {
        **os.environ,
        layout.FOLDER_VARIABLE: str(folder),
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
    }


def record_process(folder: str, imports: ImportTimer) -> None:
    """Record this process into a folder until it exits. Call this once TensorFlow is imported."""
    stack = contextlib.ExitStack()
    stopwatch = stack.enter_context(attached(_ForkingLog(Path(folder)))).stopwatch
    imports.report_to(stopwatch.imported)
    if hasattr(os, "register_at_fork"):  # A forked process has other threads, and a log of its own.
        os.register_at_fork(after_in_child=stopwatch.tracks.clear)
    atexit.register(stack.close)
    if Path(folder, calls.SETTINGS).exists():
        # The import is late because it loads NumPy.
        from tf_retracing.recorder.outcomes.hooks import observe_calls

        observe_calls(Path(folder))


class _ForkingLog:
    """A sink with one log for each process. A forked process starts its own log at its first event."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._logs = {os.getpid(): ProcessLog(folder)}

    def add(self, event: Event) -> None:
        with contextlib.suppress(OSError):
            self._own().add(event)

    def amend(self, build: Build) -> None:
        with contextlib.suppress(OSError):
            self._own().amend(build)

    def _own(self) -> ProcessLog:
        if os.getpid() not in self._logs:
            self._logs[os.getpid()] = ProcessLog(self._folder)
        return self._logs[os.getpid()]
