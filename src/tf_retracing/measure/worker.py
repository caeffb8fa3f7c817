"""Runs a function in a new process, so that nothing it measures depends on what ran before."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from tf_retracing.measure.passes import Skipped

Result = TypeVar("Result")
DEFAULT_TIMEOUT_SECONDS = 600


class WorkerFailed(Exception):
    """The function raised, crashed its process or ran out of time."""


def in_new_process(job: Callable[[], Result], timeout: float = DEFAULT_TIMEOUT_SECONDS) -> Result:
    """Return what the picklable `job` returns. Raises Skipped or WorkerFailed."""
    context = _context()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(job, sender), daemon=True)
    try:
        process.start()
        sender.close()
        if not receiver.poll(timeout):
            raise WorkerFailed(f"no result after {timeout:g} s")
        outcome = receiver.recv()
    except (EOFError, BrokenPipeError):
        if process.pid is None:
            raise WorkerFailed("the process died while importing TensorFlow") from None
        process.join()
        raise WorkerFailed(f"the process died with exit code {process.exitcode}") from None
    finally:
        receiver.close()
        if process.pid is not None:
            process.kill()
            process.join()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _context() -> Any:
    # macOS has fork, but its system libraries aren't safe to use after one.
    if sys.platform == "darwin" or "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tf_retracing.measure._preload"])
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
        # TensorFlow's errors quote whole tracebacks; the cause is on the last line.
        lines = str(error).strip().splitlines() or [""]
        sender.send(WorkerFailed(f"{type(error).__name__}: {lines[-1].strip()}"))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
