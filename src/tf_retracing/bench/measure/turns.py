"""How the processes on one core take turns. Linux only."""

import contextlib
import ctypes
import math
import os
import platform
import struct
from collections.abc import Mapping

import psutil

SHARE_A_NICE_STEP = 1.25  # Linux gives a process this much less of a core for each step.
# Each turn starts with cold caches, which costs a short partner most. Turns this long hide that.
LONG_TURN_SECONDS = 0.05
_NICEST = 19
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # The system call, which Python doesn't expose.
_SCHED_ATTR = struct.Struct("IIQiIQQQ")  # Size, policy, flags, nice, priority, runtime, deadline, period.


def arrange_turns(expected_seconds: Mapping[psutil.Process, float | None], *, are_long: bool) -> None:
    """A shorter process gets less of the core, or the longer would go on to meet other noise alone."""
    longest = max(filter(None, expected_seconds.values()), default=0)
    for process, seconds in expected_seconds.items():
        steps = round(math.log(longest / seconds, SHARE_A_NICE_STEP)) if seconds else 0
        with contextlib.suppress(psutil.NoSuchProcess):
            nice = min(process.nice() + steps, _NICEST)
            for thread in process.threads():  # Each has its own settings, which new threads inherit.
                with contextlib.suppress(OSError):  # It has ended, or a sandbox forbids this.
                    _schedule(thread.id, nice, is_long=are_long)


def _schedule(thread: int, nice: int, *, is_long: bool) -> None:
    os.setpriority(os.PRIO_PROCESS, thread, nice)
    # Otherwise a thread that is woken runs ahead of the one that woke it. tf.data's autotuner then misses
    # that it is being stopped, and sleeps for up to a second, which would count as the sample's waiting.
    os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
    if is_long and (call := _SCHED_SETATTR.get(platform.machine())):
        nanoseconds = round(LONG_TURN_SECONDS * 1e9)  # Linux ignores it before 6.12.
        settings = _SCHED_ATTR.pack(_SCHED_ATTR.size, os.SCHED_BATCH, 0, nice, 0, nanoseconds, 0, 0)
        ctypes.CDLL(None).syscall(call, thread, settings, 0)
