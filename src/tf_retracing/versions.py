"""Reads version numbers, and checks that a supported TensorFlow is installed."""

import importlib.metadata
import importlib.util
import re
import sys

from tf_retracing.errors import UsageError

OLDEST_TENSORFLOW = (2, 11)
_DISTRIBUTIONS = ("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly", "tf-nightly-cpu")


def minor_version(version: str) -> tuple[int, ...]:
    """Turn '2.15.1' into (2, 15)."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def keras_version() -> str:
    """Return the version of `tf.keras`. This imports TensorFlow and Keras.

    Under TF_USE_LEGACY_KERAS=1, it is the version of tf_keras and not of keras.
    """
    import tensorflow as tf

    return str(sys.modules[tf.keras.Model.__module__.partition(".")[0]].__version__)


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
