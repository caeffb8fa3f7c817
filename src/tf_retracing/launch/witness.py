"""A script that waits in the program's process group, to see which signals reach the whole group.

Ctrl-C and systemd signal the whole group, while Docker signals `explain` alone. Before `explain` passes a
signal on, it asks this script, the witness, whether the signal arrived here too. If so, the program has had
it already. The witness also kills the program if `explain` is killed.
"""

import contextlib
import os
import signal
import sys
import time

_ARRIVAL_SECONDS = 0.05  # A sender may signal a group's processes one at a time, so allow for a delay.


def main() -> None:
    """Read the program's pid and then signal numbers. Answer "y" if a signal has arrived, and "n" if not.

    The signals have been blocked since this process started, so a signal that arrived is still pending.
    """
    program = int(sys.stdin.buffer.readline() or 0)
    for request in sys.stdin.buffer:
        time.sleep(_ARRIVAL_SECONDS)
        has_arrived = int(request) in signal.sigpending()
        if has_arrived:
            signal.sigwait([int(request)])
        os.write(1, b"y" if has_arrived else b"n")
    if program:
        _kill_tree(program)


def _kill_tree(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        program = psutil.Process(pid)
        for process in [program, *program.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    main()
