"""Passes on the signals that reach `explain`, so that the program gets each of them once."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_NOT_STOPS = ("SIGUSR1", "SIGUSR2", "SIGHUP")  # A server takes these as requests, and keeps running.


class SignalRelay:
    """Catches this process's signals until `stack` closes, so that they can be passed on to the program.

    A signal that was sent to the whole process group has reached the program already, and isn't passed on.
    A helper process, witness.py, finds out which signals those are.
    """

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.was_asked_to_stop = False
        self._received: list[int] = []
        numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
        # An ignored signal, as under nohup, stays ignored so that the program inherits that.
        numbers = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
        for number in numbers:
            previous = signal.signal(number, lambda received, _: self._received.append(received))
            stack.callback(signal.signal, number, previous)
        # On Windows, the console sends Ctrl-C to every process, and there are no other signals.
        self.witness = _start_witness(numbers, stack) if os.name == "posix" else None

    @property
    def has_signal(self) -> bool:
        """Return whether a signal has arrived and has not been passed on."""
        return bool(self._received)

    def follow(self, program: subprocess.Popen[bytes]) -> None:
        """Give the program's pid to the witness, which kills the program if this process dies."""
        self._tell_witness(program.pid)

    def pass_on(self, program: subprocess.Popen[bytes]) -> None:
        """Send the program each signal that has arrived, unless the program got it too."""
        while self._received:
            number = self._received.pop(0)
            self.was_asked_to_stop |= signal.Signals(number).name not in _NOT_STOPS
            with contextlib.suppress(ProcessLookupError):
                if self.witness and not (self._group_got(number) and os.getpgid(program.pid) == os.getpgrp()):
                    program.send_signal(number)

    def _group_got(self, number: int) -> bool:
        self._tell_witness(number)
        return bool(self.witness and self.witness.stdout and self.witness.stdout.read(1) == b"y")

    def _tell_witness(self, number: int) -> None:
        with contextlib.suppress(BrokenPipeError):
            if self.witness and self.witness.stdin:
                self.witness.stdin.write(b"%d\n" % number)


def _start_witness(numbers: list[int], stack: contextlib.ExitStack) -> subprocess.Popen[bytes]:
    """Start witness.py with the signals blocked, so that they stay pending there."""
    command = [sys.executable, str(Path(__file__).with_name("witness.py"))]
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        witness = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    stack.enter_context(witness)
    stack.callback(witness.kill)
    return witness
