"""Chooses a core, and holds a process to it."""

import contextlib
import ctypes
import os
import platform
import struct

import psutil

CORES = min(os.cpu_count() or 1, 4)  # How many to use at once. Each process can take gigabytes.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # The system call, which Python doesn't expose.
_SCHED_ATTR = struct.Struct("IIQiIQQQ")  # Size, policy, flags, nice, priority, runtime, deadline, period.
_LONGEST_SLICE_NANOSECONDS = 100_000_000  # Linux ignores it before 6.12.


def usable_cores() -> list[int]:
    return psutil.Process().cpu_affinity()


def idlest_core() -> int:
    busy = dict(enumerate(psutil.cpu_percent(interval=0.05, percpu=True)))
    return min(usable_cores(), key=lambda core: busy.get(core, 0))


def hold_to_core(pid: int, core: int) -> None:
    """Linux only. Call it before the process starts its threads, so that all inherit the settings."""
    os.sched_setaffinity(pid, {core})
    # A thread that is woken mustn't run ahead of the one that woke it. tf.data's autotuner then misses that
    # it is being stopped, and sleeps for up to a second, which would count as the sample's waiting.
    with contextlib.suppress(OSError):  # A sandbox may forbid it.
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
    if call := _SCHED_SETATTR.get(platform.machine()):  # It still would whenever the waker's slice ran out.
        nice = os.getpriority(os.PRIO_PROCESS, pid)
        fields = _SCHED_ATTR.size, os.SCHED_BATCH, 0, nice, 0, _LONGEST_SLICE_NANOSECONDS, 0, 0
        ctypes.CDLL(None).syscall(call, pid, _SCHED_ATTR.pack(*fields), 0)
