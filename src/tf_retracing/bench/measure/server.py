"""Runs on a side, and starts a process for each job. A job talks to `side.py` in lines of JSON.

The working tree's copy of this file serves both sides of a comparison, so that both are timed by the same
code. It imports each side's own package, so renaming anything that it uses makes earlier commits
unmeasurable.
"""

import contextlib
import faulthandler
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import psutil

from tf_retracing.bench.catalog import all_cases, select_cases
from tf_retracing.bench.measure import passes, runtime
from tf_retracing.bench.measure.cores import pin_to_core
from tf_retracing.bench.measure.memory import MemoryGrowth
from tf_retracing.errors import UsageError
from tf_retracing.recorder import count_work
from tf_retracing.recorder.callers import GENERATED, is_users
from tf_retracing.recorder.phases import measure_phases
from tf_retracing.versions import require_tensorflow

_REAPING_SECONDS = 0.1
Message = dict[str, Any]


def main(enter_project: Callable[[], None]) -> None:
    """Serve one job over standard input and output, or fork a process for each job that arrives.

    In the second mode, standard input is the socket on which jobs arrive.
    """
    if sys.argv[2] == "once":
        reader, writer = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        _silence()
        enter_project()
        _serve(reader, writer)
    requests = socket.socket(fileno=os.dup(0))
    _silence()
    with contextlib.suppress(Exception):  # Any error recurs in the first job, which can report it.
        all_cases()  # The forks inherit the cached cases.
        runtime.import_tensorflow()
    enter_project()
    serve_forks(requests)


def serve_forks(requests: socket.socket) -> None:
    """Fork a process for each socket that arrives. The calling process must not have run a TensorFlow op."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    channels: dict[int, int] = {}
    while True:
        if select.select([requests], [], [], _REAPING_SECONDS)[0]:
            _, received, _, _ = socket.recv_fds(requests, 1, 1)
            if not received:
                break
            if not (pid := os.fork()):
                os.setpgid(0, 0)
                for other in (requests.detach(), *channels.values()):
                    os.close(other)
                _silence()
                _serve(os.fdopen(received[0]), os.fdopen(os.dup(received[0]), "w"))
            channels[pid] = received[0]
        _report_exits(channels)
    for pid in channels:
        _kill_group(pid)
    os._exit(0)


def _report_exits(channels: dict[int, int]) -> None:
    for pid in list(channels):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            _kill_group(pid)
            with contextlib.suppress(OSError), os.fdopen(channels.pop(pid), "w") as writer:
                _send(writer, {"exit_code": os.waitstatus_to_exitcode(status)})


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _silence() -> None:
    """Discard this process's output. TensorFlow logs on import at any log level, and a case may print."""
    faulthandler.disable()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)


def _send(writer: TextIO, message: Message) -> None:
    writer.write(json.dumps(message) + "\n")
    writer.flush()


def _serve(reader: TextIO, writer: TextIO) -> None:
    """Run one job and exit. The job calls `pause` to send a message and wait until it may continue."""

    def pause(message: Message) -> None:
        _send(writer, message)
        if not reader.readline():
            os._exit(1)

    try:
        _send(writer, {"pid": os.getpid()})
        request = json.loads(reader.readline())
        pause(_JOBS[request["job"]](request, pause))
    except passes.Skipped as skip:
        _send(writer, {"skipped": str(skip)})
    except UsageError as error:
        _send(writer, {"error": str(error)})
    except BaseException as error:
        _send(writer, {"error": described(error)})
    finally:
        os._exit(0)


def described(error: BaseException) -> str:
    """Return an error as one line, with the user's line that raised it if there is one.

    TensorFlow's errors quote whole tracebacks, and the cause is on the last line.
    """
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[-1].strip()}{_users_line(error)}"


def _users_line(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        is_ours = module.startswith("tf_retracing.") or Path(file).parent == Path(__file__).parent
        if is_users(file, module) and GENERATED not in file and not is_ours:
            return f" ({Path(file).name}, line {line})"
    return ""


def _subject(request: Message) -> passes.Subject:
    [case] = select_cases([request["case"]])
    return passes.Subject(case, request["variant"], request["size"], request["workload"])


def _describe(request: Message, pause: Callable[[Message], None]) -> Message:
    require_tensorflow()
    runtime.start_tensorflow(xla=False)
    with count_work():  # Fails on a TensorFlow whose internals the recorder doesn't know.
        return runtime.describe_runtime()


def _load(request: Message, pause: Callable[[Message], None]) -> Message:
    passes.check_loads(*select_cases([request["case"]]))
    return {}


def _count(request: Message, pause: Callable[[Message], None]) -> Message:
    runtime.import_tensorflow()
    known = set(sys.modules)
    reading = passes.count_pass(_subject(request), Path(request["shared"]))
    added = (name for name in list(sys.modules) if name not in known)
    # Read each module's namespace, since asking a lazy module for an attribute would load it.
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in added}
    return {**reading, "imported": {name: file for name, file in files.items() if isinstance(file, str)}}


def _count_calls(request: Message, pause: Callable[[Message], None]) -> Message:
    return passes.count_python_calls(_subject(request))


def _rehearse(request: Message, pause: Callable[[Message], None]) -> Message:
    """Run a cold pass, to learn its CPU time."""
    _, variant, inputs = passes.set_up(_subject(request))
    if variant.raises:
        raise passes.Skipped("it raises an error partway, so its work can't be compared")
    started = time.process_time()
    variant.prepare(inputs)()
    return {"cpu": time.process_time() - started}


def _count_instructions(request: Message, pause: Callable[[Message], None]) -> Message:
    # This is imported here because an earlier commit lacks the module, and must still be timed.
    from tf_retracing.bench.measure.counter import count_passes

    # TensorFlow sizes some thread pools by the cores that it may use, which would change the count.
    pin_to_core(os.getpid(), request["core"])
    runtime.import_tensorflow()
    return count_passes(_subject(request), Path(request["shared"]))


def time_passes(request: Message, pause: Callable[[Message], None]) -> Message:
    """Time the cold pass and then the steady passes.

    The job pauses once to be pinned to a core, and again before each stage, so that all jobs start a stage
    together.
    """
    pause({})
    # Setting up traces an unrelated function, so the hooks' first use isn't billed to the variant either.
    with _phases(request["phase_clock"]):
        _, variant, inputs = passes.set_up(_subject(request))
    if variant.raises:
        raise passes.Skipped("it raises an error partway, so its time can't be compared")
    growth = MemoryGrowth()
    pause({})
    with _phases(request["phase_clock"]) as phases:
        timer = _PassTimer()
        run = variant.prepare(inputs)
        run()
        cold = timer.read()
    pause({**cold, "passes": 1, "memory": growth.read(), "phases": phases.seconds})
    timer, count = _PassTimer(), 0
    while not count or not timer.is_long_enough(request["steady_seconds"], request["steady_wall_seconds"]):
        run()
        count += 1
    return {**timer.read(), "passes": count}


def _phases(clock: str) -> contextlib.AbstractContextManager[Any]:
    """Measure a block's phases by the named clock of the `time` module."""
    runtime.import_tensorflow()  # The hooks would import it without the settings for measuring.
    return measure_phases(getattr(time, clock))


class _PassTimer:
    """Times a stage by the wall clock and by CPU time, which includes that of child processes."""

    def __init__(self) -> None:
        self._children = _seconds_in_children()
        self._started, self._cpu = time.perf_counter(), time.process_time()

    def is_long_enough(self, cpu_seconds: float, wall_seconds: float) -> bool:
        worked, elapsed = time.process_time() - self._cpu, time.perf_counter() - self._started
        return worked >= cpu_seconds or elapsed >= wall_seconds

    def read(self) -> Message:
        cpu, ended = time.process_time() - self._cpu, time.perf_counter()
        return {
            "started": self._started,
            "ended": ended,
            "cpu": cpu + _seconds_in_children() - self._children,
        }


def _seconds_in_children() -> float:
    own = psutil.Process()
    seconds = sum(own.cpu_times()[2:4])  # These fields cover the children that have ended.
    for child in own.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


_JOBS = {
    "describe": _describe,
    "load": _load,
    "count": _count,
    "calls": _count_calls,
    "rehearse": _rehearse,
    "instructions": _count_instructions,
    "time": time_passes,
}
