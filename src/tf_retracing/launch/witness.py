"""A process that waits beside the program, in its process group. It is run as a script.

Ctrl-C and systemd signal the whole group, and Docker signals `explain` alone. Only by asking the witness can
`explain` tell whether the program has had a signal already. It also stops the program if `explain` is killed.
"""

import contextlib
import os
import signal
import sys
import time

_ARRIVAL_SECONDS = 0.05  # Those who signal many processes may do so one at a time.


def main() -> None:
    """Each request is a signal's number. The signals have been blocked since this process started."""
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
