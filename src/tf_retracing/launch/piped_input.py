"""Gives the same standard input to every run of a program."""

import contextlib
import os
import select
import stat
import subprocess
import threading
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05


class PipedInput:
    """Replays this process's standard input for each run.

    A pipe is read only as fast as a run takes it, since the pipe may be endless or may never be closed.
    """

    def __init__(self, spool: BinaryIO) -> None:
        self._spool = spool  # This file keeps all that was read so far.
        self._mode = 0 if os.isatty(0) else os.fstat(0).st_mode
        self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(self._mode) else 0

    @contextlib.contextmanager
    def from_the_start(self) -> Iterator[int]:
        """Yield a descriptor for one run's standard input. If ours is a terminal, the run's is empty."""
        if stat.S_ISREG(self._mode):
            os.lseek(0, self._start, os.SEEK_SET)
            yield 0
        elif stat.S_ISFIFO(self._mode) or stat.S_ISSOCK(self._mode):
            reading, writing = os.pipe()
            is_over = threading.Event()
            feeder = threading.Thread(target=self._feed, args=(writing, is_over))
            feeder.start()
            try:
                yield reading
            finally:
                is_over.set()
                feeder.join()
                os.close(reading)
        else:
            yield subprocess.DEVNULL

    def _feed(self, pipe: int, is_over: threading.Event) -> None:
        """Write what the spool holds to the pipe, and read more standard input when that runs out."""
        os.set_blocking(pipe, False)
        position = 0
        try:
            while not is_over.is_set():
                if chunk := os.pread(self._spool.fileno(), _CHUNK_BYTES, position):
                    if select.select([], [pipe], [], _POLL_SECONDS)[1]:
                        position += os.write(pipe, chunk)
                elif select.select([0], [], [], _POLL_SECONDS)[0]:
                    if not (chunk := os.read(0, _CHUNK_BYTES)):
                        return
                    os.pwrite(self._spool.fileno(), chunk, position)
        finally:
            os.close(pipe)
