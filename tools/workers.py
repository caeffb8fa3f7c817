"""Runs functions in new processes, which start with TensorFlow imported and nothing run."""

import contextlib
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from tf_retracing.bench.measure.passes import Skipped
from tf_retracing.bench.measure.server import described
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS

Key = TypeVar("Key")
Result = TypeVar("Result")


class WorkerFailed(Exception):
    """The function raised, crashed its process or ran out of time."""


def in_new_process(job: Callable[[], Result], timeout: float = DEFAULT_TIMEOUT_SECONDS) -> Result:
    """Return what the picklable `job` returns. Raises Skipped or WorkerFailed."""
    [(_, outcome)] = in_new_processes({None: job}, timeout=timeout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def in_new_processes(
    jobs: Mapping[Key, Callable[[], Result]],
    *,
    at_once: int = 1,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> Iterator[tuple[Key, Result | Skipped | WorkerFailed]]:
    """Yield each job's outcome as it ends."""
    context, waiting = _context(), list(jobs)
    running: dict[Key, _Worker] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                key = waiting.pop(0)
                running[key] = _Worker(context, timeout)
                running[key].start(jobs[key])
            first_deadline = min(worker.deadline for worker in running.values())
            wait([worker.receiver for worker in running.values()], max(0, first_deadline - time.monotonic()))
            for key in [key for key, worker in running.items() if worker.is_over()]:
                outcome = running[key].outcome()
                running.pop(key).stop()
                yield key, outcome
    finally:
        for worker in running.values():
            worker.stop()


class _Worker:
    def __init__(self, context: Any, timeout: float) -> None:
        self._context, self._timeout = context, timeout
        self._process: Any = None
        self.receiver, self._sender = context.Pipe(duplex=False)

    def start(self, job: Callable[[], Any]) -> None:
        self._process = self._context.Process(target=_serve, args=(job, self._sender), daemon=True)
        with self._sender, contextlib.suppress(EOFError, BrokenPipeError):  # The fork server may be dead.
            self._process.start()
        self.deadline = time.monotonic() + self._timeout

    def is_over(self) -> bool:
        return self.receiver.poll() or time.monotonic() >= self.deadline

    def outcome(self) -> Any:
        if self._process.pid is None:
            return WorkerFailed("the process died while importing TensorFlow")
        if not self.receiver.poll():
            return WorkerFailed(f"no result after {self._timeout:g} s")
        try:
            return self.receiver.recv()
        except EOFError:
            self._process.join()
            return WorkerFailed(f"the process died with exit code {self._process.exitcode}")

    def stop(self) -> None:
        self.receiver.close()
        if self._process is not None and self._process.pid is not None:
            self._process.kill()
            self._process.join()


def _context() -> Any:
    # macOS has fork, but its system libraries aren't safe to use after one.
    if sys.platform == "darwin" or "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}._preload"])
    return context


def _serve(job: Callable[[], Any], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    faulthandler.disable()
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        sender.send(job())
    except Skipped as skip:
        sender.send(skip)
    except Exception as error:
        sender.send(WorkerFailed(described(error)))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
