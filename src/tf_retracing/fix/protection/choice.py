"""Chooses the best way that this system allows to protect the user's files from a run's writes."""

import os
import subprocess
import sys

from tf_retracing.errors import UsageError
from tf_retracing.fix.protection.folders import Folders
from tf_retracing.fix.protection.method import Protection
from tf_retracing.fix.protection.mirror import Mirror
from tf_retracing.fix.protection.overlay import Overlay

METHODS: tuple[type[Protection], ...] = (Overlay, Mirror) if sys.platform == "linux" else (Mirror,)
_IN_PLACE = "Pass --in-place to run it several times on its real files."


def protect(folders: Folders) -> Protection:
    """Return the first method that works here. Raises UsageError if none does."""
    reasons = []
    for method in METHODS:
        protection = method(folders)
        if not (reason := _failure(protection)):
            return protection
        reasons.append(reason)
    raise UsageError(
        f"can't protect your files here, so the program wasn't run: {'; '.join(reasons)}. {_IN_PLACE}"
    )


def fallback_protection(protection: Protection, errors: str) -> Protection | None:
    """Return another protection to try, if `protection` may have caused the errors that a run printed.

    Raises UsageError if the other protection doesn't work here.
    """
    other = protection.fallback_for(errors)
    if other and (reason := _failure(other)):
        raise UsageError(f"the program makes a write that can't be kept private here: {reason}. {_IN_PLACE}")
    return other


def _failure(protection: Protection) -> str | None:
    """Return why a protection can't be set up, or None if it can. The test is to run `true` under it."""
    try:
        command, environment = protection.prepare(["true"], os.environ)
    except OSError as error:
        return f"can't copy {error.filename}: {error.strerror}"
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"setting up ended with status {done.returncode}"
