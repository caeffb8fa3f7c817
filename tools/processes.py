"""Runs the programs that the suite drives."""

import contextlib
import subprocess
from collections.abc import Callable
from pathlib import Path

import psutil

# Git needs an author for the commits that the tools make, and a CI runner may have none configured.
IDENTITY = ("-c", "user.name=tf-retracing", "-c", "user.email=tf-retracing@example.invalid")


def run_to_end(
    command: list[str], environment: dict[str, str], log: Path, on_line: Callable[[str], None]
) -> int:
    """Run a command with its output in a log. On Ctrl-C, end it and every process that it started."""
    # In a session of its own, the command doesn't get the terminal's Ctrl-C. It is then still alive when its
    # children have to be found.
    process = psutil.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    try:
        with log.open("w", buffering=1) as file:
            for line in process.stdout:
                file.write(line)
                on_line(line)
        return process.wait()
    except BaseException:
        family = [process, *process.children(recursive=True)]
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        raise
