"""Runs a command with no terminal, and leaves nothing of it running."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_retracing.launch.process_tree import ProcessTree
from tf_retracing.launch.signals import SignalRelay

_POLL_SECONDS = 0.1


class Ending(NamedTuple):
    """How a command ended, with its peak memory and its output."""

    status: int | None  # None if the command had to be stopped.
    time: float  # When it ended, in seconds since 1970.
    peak_bytes: int
    stdout: bytes
    stderr: bytes


def run_unattended(
    command: Sequence[str],
    environment: Mapping[str, str],
    stdin: int,
    folder: Path,
    should_stop: Callable[[], bool],
) -> Ending:
    """Run a command until it ends or `should_stop` returns True, keeping its output in `folder`.

    A signal to this process kills the command and raises KeyboardInterrupt.
    """
    peak = 0
    streams = [folder / "stdout", folder / "stderr"]
    with contextlib.ExitStack() as stack:
        relay = SignalRelay(stack)
        tree = ProcessTree()
        stdout, stderr = (stack.enter_context(path.open("ab")) for path in streams)
        program = subprocess.Popen(
            command,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        stack.callback(program.wait)
        # A handler for SIGTERM might save a half-trained model over a good one.
        stack.callback(tree.stop, gently=False)
        relay.follow(program)
        while program.poll() is None and not (relay.has_signal or should_stop()):
            peak = max(peak, tree.resident_bytes())
            with contextlib.suppress(subprocess.TimeoutExpired):
                program.wait(_POLL_SECONDS)
        status, ended = program.returncode, time.time()
    if relay.has_signal:
        raise KeyboardInterrupt
    return Ending(status, ended, peak, *(path.read_bytes() for path in streams))
