"""Asks TensorFlow whether it uses oneDNN, which it decides from the CPU and the environment."""


def uses_onednn() -> bool:
    """Return whether this process's operations run on oneDNN's kernels."""
    from tensorflow.python.util import _pywrap_util_port

    return bool(_pywrap_util_port.IsMklEnabled())
