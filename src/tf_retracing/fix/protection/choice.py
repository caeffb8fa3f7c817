"""Chooses the best protection that this system allows."""

import os
import subprocess
import sys

from tf_retracing.errors import UsageError
from tf_retracing.fix.protection.folders import Folders
from tf_retracing.fix.protection.method import Protection
from tf_retracing.fix.protection.mirror import Mirror
from tf_retracing.fix.protection.overlay import Overlay


def protect(folders: Folders) -> Protection:
    reasons = []
    for method in (Overlay, Mirror) if sys.platform == "linux" else (Mirror,):
        protection = method(folders)
        if not (reason := _failure(protection)):
            return protection
        reasons.append(reason)
    raise UsageError(
        f"can't protect your files here, so the program wasn't run: {'; '.join(reasons)}. "
        "Pass --in-place to run it several times on its real files."
    )


def _failure(protection: Protection) -> str | None:
    """Why it can't be set up, going by a command that does nothing."""
    try:
        command, environment = protection.prepare(["true"], os.environ)
    except OSError as error:
        return f"can't copy {error.filename}: {error.strerror}"
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"setting up ended with status {done.returncode}"
