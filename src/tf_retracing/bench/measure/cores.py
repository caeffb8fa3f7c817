"""Chooses a core, and pins a process to it."""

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


def idlest_cores() -> list[int]:
    """Return the cores that this process may run on, the least busy first."""
    busy = dict(enumerate(psutil.cpu_percent(interval=0.05, percpu=True)))
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else busy.keys()
    return sorted(usable, key=lambda core: busy.get(core, 0))


def pin_to_core(pid: int, core: int) -> None:
    """Pin a process to a core, and keep its threads from preempting one another. Linux only.

    Call this before the process starts its threads, so that they all inherit the settings.
    """
    os.sched_setaffinity(pid, {core})
    # A woken thread must not preempt the thread that woke it. If it does, tf.data's autotuner misses that it
    # is being stopped and sleeps for up to a second, which would count as the sample's waiting.
    with contextlib.suppress(OSError):  # A sandbox may forbid it.
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
    # The waker would still be preempted whenever its time slice ran out, so ask for the longest slice.
    if call := _SCHED_SETATTR.get(platform.machine()):
        nice = os.getpriority(os.PRIO_PROCESS, pid)
        fields = _SCHED_ATTR.size, os.SCHED_BATCH, 0, nice, 0, _LONGEST_SLICE_NANOSECONDS, 0, 0
        ctypes.CDLL(None).syscall(call, pid, _SCHED_ATTR.pack(*fields), 0)
