"""Asks TensorFlow whether it uses oneDNN, which it decides from the CPU and the environment."""

import importlib


def uses_onednn() -> bool:
    """Return whether this process's operations run on oneDNN's kernels."""
    return bool(importlib.import_module("tensorflow.python.util._pywrap_util_port").IsMklEnabled())
