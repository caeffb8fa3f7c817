"""Controls one side of a comparison: a Python and the code that it imports. Each job gets a new process."""

import contextlib
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from tf_retracing.bench.catalog import CASES_DIR
from tf_retracing.bench.measure import server
from tf_retracing.bench.measure.passes import Skipped
from tf_retracing.bench.measure.runtime import WHOLE_MACHINE_VARIABLE
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.metrics import Timing

DEFAULT_TIMEOUT_SECONDS = 600
CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries aren't safe to use after one.
OWN_PACKAGES = {"tf_retracing": Path(__file__).parents[2], "tf_retracing.cases": CASES_DIR}
_VALGRIND = (
    "valgrind",
    "--quiet",
    "--tool=massif",
    "--time-unit=i",
    "--massif-out-file=/dev/null",
    # Massif's own malloc then serves the program, uncounted. The system's varies with the state of the heap.
    "--heap=no",
    "--depth=1",
    "--read-inline-info=no",
    "--vex-guest-chase=no",  # Otherwise instructions of a branch that isn't taken can be counted.
    "--vex-iropt-level=1",  # Most of TensorFlow's code runs too seldom to repay Valgrind's optimizer.
    "--vgdb=no",
    "--trace-children=yes",  # The Python may be a script that starts the real one.
)


class JobFailed(Exception):
    """The job raised, crashed its process or ran out of time."""


@dataclass(frozen=True)
class ProjectTree:
    """A user's code. Imports from `checkout` are redirected to `tree`: the same folder or a commit's copy."""

    checkout: Path
    tree: Path
    roots: tuple[Path, ...]  # The checkout's folders that go first on `sys.path`.

    def moved(self, path: Path) -> Path:
        """Return the tree's counterpart of a path in the checkout. Any other path is returned as it is."""
        is_inside = path.is_relative_to(self.checkout) and "site-packages" not in path.parts
        return self.tree / path.relative_to(self.checkout) if is_inside else path


@dataclass(frozen=True)
class SideSetup:
    """The Python, the code and the environment that a side's processes run with."""

    python: str = sys.executable
    packages: Mapping[str, Path] = field(default_factory=OWN_PACKAGES.copy)
    project: ProjectTree | None = None
    is_whole_machine: bool = False
    counts_instructions: bool = False  # If so, its processes run under Valgrind.
    variables: Mapping[str, str] = field(default_factory=dict)  # Added to the environment.


def _can_pin() -> bool:
    try:
        os.sched_setaffinity(0, os.sched_getaffinity(0))
    except (AttributeError, OSError):  # A sandbox may forbid it.
        return False
    return sys.platform == "linux"  # Paired timing also needs Linux's /proc, to measure waiting.


class JobProcess:
    """The process that runs one job on a side. It pauses after each message until `proceed` is called."""

    def __init__(self, reader: Any, writer: Any, child: subprocess.Popen[str] | None = None) -> None:
        self._writer, self._child = writer, child
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.process: psutil.Process | None = None
        self._is_stopped = False
        threading.Thread(target=self._listen, args=[reader], daemon=True).start()

    def _listen(self, reader: Any) -> None:
        with contextlib.suppress(OSError, ValueError), reader:
            for line in reader:
                if "pid" not in (message := json.loads(line)):
                    self._messages.put(message)
                    continue
                with contextlib.suppress(psutil.NoSuchProcess):
                    self.process = psutil.Process(message["pid"])
                if self._is_stopped:
                    self.stop()
        self._messages.put({"exit_code": self._child.wait() if self._child else None})

    def proceed(self, request: Message | None = None) -> None:
        """Send the process its request, or let it continue after a pause."""
        with contextlib.suppress(OSError, ValueError):  # `receive` reports a process that has died.
            self._writer.write(json.dumps(request) + "\n")
            self._writer.flush()

    def has_message(self) -> bool:
        """Return whether `receive` would return at once."""
        return not self._messages.empty()

    def receive(self, timeout: float) -> Message:
        """Return the next message. Raise Skipped or JobFailed if the job reports that, dies or times out."""
        try:
            message = self._messages.get(timeout=timeout)
        except queue.Empty:
            raise JobFailed(f"no result after {timeout:g} s") from None
        match message:
            case {"skipped": reason}:
                raise Skipped(reason)
            case {"error": error}:
                raise JobFailed(error)
            case {"exit_code": None}:
                raise JobFailed("the process died while importing TensorFlow")
            case {"exit_code": code}:
                raise JobFailed(f"the process died with exit code {code}")
        return message

    def stop(self) -> None:
        """Kill the process, now or as soon as it has reported its pid."""
        self._is_stopped = True
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.process:
                self.process.kill()
        with contextlib.suppress(OSError):
            self._writer.close()


class Side:
    """A context manager that runs jobs with one Python and one copy of the code.

    With a setup of None, it forks this process, which must not have run a TensorFlow op.
    """

    def __init__(self, setup: SideSetup | None) -> None:
        # Pass on `sys.path`, since a new process, such as Valgrind's, doesn't inherit it.
        self.setup = setup or SideSetup(variables={"PYTHONPATH": os.pathsep.join(sys.path)})
        self._folder = tempfile.TemporaryDirectory(prefix="tf-retracing-", ignore_cleanup_errors=True)
        self.scratch = Path(self._folder.name)
        self._jobs: set[JobProcess] = set()
        self._is_closed = False
        self._valgrind_side: Side | None = None
        self._forks = CAN_FORK and not self.setup.is_whole_machine  # A GPU's driver doesn't survive a fork.
        if not self._forks:
            return
        self._requests, theirs = socket.socketpair()
        with theirs:
            if setup:
                self._server = self._launch("forks", stdin=theirs, stdout=subprocess.DEVNULL)
            elif pid := os.fork():
                self._server = psutil.Process(pid)
            else:
                self._requests.close()
                server.serve_forks(theirs)

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        if self._valgrind_side:
            self._valgrind_side.__exit__()
        for job in list(self._jobs):
            job.stop()
        if self._forks:
            self._requests.close()
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                self._server.wait(1)  # The server kills its jobs' children, unless it is still importing.
            with contextlib.suppress(psutil.NoSuchProcess):
                self._server.kill()
            self._server.wait()
        self._folder.cleanup()

    def under_valgrind(self) -> "Side":
        """Return a copy of this side that counts instructions. It starts on first use, and ends with this."""
        self._valgrind_side = self._valgrind_side or Side(replace(self.setup, counts_instructions=True))
        return self._valgrind_side

    @property
    def timing(self) -> Timing:
        """Return how this side's times are taken."""
        if self.setup.is_whole_machine:
            return Timing.WHOLE_MACHINE
        return Timing.PAIRED if _can_pin() else Timing.IN_TURN

    def describe(self) -> dict[str, str]:
        """Return the side's versions and hardware, and how its times are taken."""
        return {**self.ask({"job": "describe"}), "timing": str(self.timing)}

    @contextlib.contextmanager
    def job(self, request: Message) -> Iterator[JobProcess]:
        """Start a job and send it a request. Its process is killed when the block ends."""
        if self._is_closed:
            raise JobFailed("interrupted")  # Only another thread can get here.
        job = self._forked() if self._forks else self._spawned()
        self._jobs.add(job)
        try:
            job.proceed(request)
            yield job
        finally:
            job.stop()
            self._jobs.discard(job)

    def ask(self, request: Message, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> Message:
        """Run a job that sends a single message, and return that message."""
        with self.job(request) as job:
            return job.receive(timeout)

    def _forked(self) -> JobProcess:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            with contextlib.suppress(OSError):  # If the server is dead, the job will say so.
                socket.send_fds(self._requests, [b"."], [theirs.fileno()])
            return JobProcess(ours.makefile("r"), ours.makefile("w"))

    def _spawned(self) -> JobProcess:
        child = self._launch("once", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return JobProcess(child.stdout, child.stdin, child)

    def _launch(self, mode: str, **streams: Any) -> Any:
        setup, project = self.setup, self.setup.project
        imports = {
            "packages": dict(setup.packages),
            # psutil's wheels suit any Python 3.
            "fallback_packages": {"psutil": Path(psutil.__file__).parent},
            "project": project and vars(project),
            "bytecode": self.scratch / "bytecode",
        }
        script = Path(__file__).with_name("bootstrap.py")
        # If the sides had different hash seeds, one side's dictionaries could be faster in all of its
        # samples.
        variables = {"PYTHONHASHSEED": "0", **os.environ, **setup.variables}
        variables[WHOLE_MACHINE_VARIABLE] = "1" if setup.is_whole_machine else ""
        return subprocess.Popen(
            [
                *(_VALGRIND if setup.counts_instructions else ()),
                setup.python,
                script,
                json.dumps(imports, default=str),
                mode,
            ],
            cwd=project.moved(Path.cwd()) if project else None,
            env=variables,
            stderr=subprocess.DEVNULL,
            text=True,
            **streams,
        )
