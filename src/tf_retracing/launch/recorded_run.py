"""Runs a program until it ends, and leaves its recording in a folder."""

import contextlib
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from tf_retracing.errors import UsageError
from tf_retracing.launch.process_tree import ProcessTree
from tf_retracing.launch.signals import SignalRelay
from tf_retracing.launch.target import Target, is_runnable_module
from tf_retracing.recorder import recording_environment
from tf_retracing.recording.loading import recorded_pids
from tf_retracing.recording.saving import RunLog

_POLL_SECONDS = 0.02
_SAMPLE_SECONDS = 0.25
# The time between samples grows to this share of the run so far, so a week has about a thousand samples.
_SAMPLE_SHARE = 0.01
_SECONDS_FOR_WORKERS = 2  # A pool's workers end just after their parent.


def run_recorded(target: Target, folder: Path) -> int:
    """Run and record the target, and return its exit status as a shell would give it."""
    log = RunLog(folder, target.name)
    with contextlib.ExitStack() as stack:
        relay = SignalRelay(stack)
        tree = ProcessTree()
        try:
            program = subprocess.Popen(target.command, env=recording_environment(folder), close_fds=False)
        except OSError as error:
            raise UsageError(f"can't run {target.name}: {error.strerror}") from error
        relay.follow(program)
        exits = _ExitLogger(folder, log)
        status = _supervise(program, relay, tree, log, exits)
        exits.note(tree.running())
        if status or relay.was_asked_to_stop:
            tree.stop()
        # A program that ends well may mean to leave a server running, as it could under python.
        log.add(status=status, left_running=tree.wait_for(recorded_pids(folder), _SECONDS_FOR_WORKERS))
    if status == 1 and target.is_module and not (recorded_pids(folder) or is_runnable_module(target.name)):
        raise UsageError(f"can't run the program: No module named {target.name} can be run")
    return 128 - status if status < 0 else status


class _ExitLogger:
    """Logs when each recorded process is gone, since a process that is killed can't log its own end."""

    def __init__(self, folder: Path, log: RunLog) -> None:
        self._folder, self._log = folder, log
        self._noted: set[int] = set()
        self._seen: set[int] = set()

    def note(self, running: Sequence[psutil.Process]) -> None:
        """Log the recorded processes that have gone, given those that are running now."""
        for pid in recorded_pids(self._folder) - self._noted - {process.pid for process in running}:
            # A process that no listing has shown may have started since the latest listing.
            if not psutil.pid_exists(pid) or pid in self._seen:
                self._noted.add(pid)
                self._log.add(gone=pid)
        self._seen.update(process.pid for process in running)


def _supervise(
    program: subprocess.Popen[bytes], relay: SignalRelay, tree: ProcessTree, log: RunLog, exits: _ExitLogger
) -> int:
    """Wait for the program and return its status. Meanwhile, sample its memory and pass signals on."""
    start = next_sample = time.monotonic()
    while program.poll() is None:
        if (now := time.monotonic()) >= next_sample:
            running = tree.running()
            if memory := tree.resident_bytes(running):
                log.add(memory=memory)
            exits.note(running)
            tree.reap_orphans(program.pid)
            next_sample = now + max(_SAMPLE_SECONDS, (now - start) * _SAMPLE_SHARE)
        time.sleep(_POLL_SECONDS)
        relay.pass_on(program)
    return program.returncode
