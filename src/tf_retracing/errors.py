"""Errors that the command line reports as one message, and the check that most often raises one."""

import importlib.metadata
import importlib.util
import re

OLDEST_TENSORFLOW = (2, 11)
_DISTRIBUTIONS = ("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly", "tf-nightly-cpu")


class UsageError(Exception):
    """Bad usage or input. The command line prints the message and exits with status 2."""


def minor_version(version: str) -> tuple[int, ...]:
    """Turn '2.15.1' into (2, 15)."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def require_tensorflow() -> None:
    """Raise UsageError unless a supported TensorFlow is installed. Doesn't import it."""
    if importlib.util.find_spec("tensorflow") is None:
        raise UsageError(
            "TensorFlow is not installed in this environment. Install it with: pip install tensorflow"
        )
    for distribution in _DISTRIBUTIONS:
        try:
            version = importlib.metadata.version(distribution)
        except importlib.metadata.PackageNotFoundError:
            continue
        if minor_version(version) < OLDEST_TENSORFLOW:
            raise UsageError(
                f"TensorFlow {version} is not supported: tf-retracing needs 2.11 or newer. "
                f"Upgrade it with: pip install --upgrade {distribution}"
            )
        return
