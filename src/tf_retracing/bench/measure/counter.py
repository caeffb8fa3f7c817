"""Counts the instructions of a variant's passes, inside a process that runs under Valgrind's massif.

Massif is a heap profiler whose clock is the number of instructions run. It keeps that count inline, and so
runs a pass several times as fast as callgrind or cachegrind, which also attribute each instruction.
"""

import ctypes
import mmap
import os
import threading
import time
from itertools import pairwise
from pathlib import Path

from tf_retracing.bench.measure import passes
from tf_retracing.bench.metrics import Metric
from tf_retracing.recorder.phases import measure_phases

# A short pass varies with how long TensorFlow's idle threads happen to spin, so it is repeated and averaged.
STEADY_INSTRUCTIONS = 200e6
MOST_STEADY_PASSES = 100
_BILLION = 1e9  # The hooks for phases round a clock to nine decimals, so instructions are in billions.
_MONITOR_COMMAND = 0x1202  # Valgrind's number for the request that runs one of a tool's commands.
# A program talks to Valgrind through instructions that do nothing on a real CPU. valgrind.h offers them only
# as C macros, so this is that function for x86-64, and counting needs no compiler.
_CLIENT_REQUEST = bytes.fromhex(
    "4889f8"  # mov rax, rdi: the request's address.
    "48c1c703 48c1c70d 48c1c73d 48c1c733"  # rol rdi by 3, 13, 61 and 51: the marker.
    "4887db"  # xchg rbx, rbx: "handle the request".
    "c3"  # ret
)


def count_passes(subject: passes.Subject, folder: Path) -> passes.Reading:
    """Return the instructions of the cold pass, in all and by phase, and the mean of the later passes."""
    counter = _InstructionCounter(folder)
    # Setting up traces an unrelated function, so the hooks' first use isn't billed to the variant either.
    with measure_phases(counter.read, counter.read_own):
        _, variant, inputs = passes.set_up(subject)
    with measure_phases(counter.read, counter.read_own) as cold:
        run = variant.prepare(inputs)
        run()
    start, later, count = counter.read(), 0.0, 0
    while later < STEADY_INSTRUCTIONS and count < MOST_STEADY_PASSES:
        run()
        later, count = (counter.read() - start) * _BILLION, count + 1
    return {
        Metric.INSTRUCTIONS: round(sum(cold.seconds.values()) * _BILLION),
        Metric.STEADY_INSTRUCTIONS: round(later / count),
        "phases": {phase: round(billions * _BILLION) for phase, billions in cold.seconds.items()},
    }


class _InstructionCounter:
    """A clock that reads the billions of instructions that this process has run, minus the clock's own."""

    def __init__(self, folder: Path) -> None:
        # Valgrind splits a command at spaces, which the folder's own path may have.
        self._folder = b"/proc/self/fd/%d" % os.open(folder, os.O_RDONLY)
        self._code = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        self._code.write(_CLIENT_REQUEST)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._code))
        self._request = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(address)
        self._threads = threading.local()
        self._overhead = self._cost_of_reading = 0.0
        self._cost_of_reading = min(b - a for a, b in pairwise([self.read() for _ in range(30)]))

    def read(self) -> float:
        """Return the count of all threads."""
        path = b"%s/%d" % (self._folder, threading.get_native_id())
        command = ctypes.create_string_buffer(b"snapshot " + path)
        self._request((ctypes.c_ulong * 6)(_MONITOR_COMMAND, ctypes.addressof(command)))
        file = os.open(path, os.O_RDONLY)  # This is several times cheaper than `open`.
        snapshot = os.read(file, 1 << 16)
        os.close(file)
        self._overhead += self._cost_of_reading
        return int(snapshot.rpartition(b"\ntime=")[2].partition(b"\n")[0]) / _BILLION - self._overhead

    def read_own(self) -> float:
        """Estimate the calling thread's count, from its share of the CPU time since its last call."""
        now = self.read(), time.thread_time(), time.process_time()
        own, *before = getattr(self._threads, "last", (0, *now))
        instructions, own_seconds, seconds = (new - old for new, old in zip(now, before, strict=True))
        own += instructions * own_seconds / seconds if seconds else 0
        self._threads.last = own, *now
        return own
