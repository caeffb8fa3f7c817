"""Imported by the fork server, so that every worker starts with TensorFlow loaded."""

import contextlib
import os

from tf_retracing.bench.measure.runtime import import_tensorflow

# TensorFlow greets on standard error whatever its log level. Workers report their errors through a pipe.
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

# If the import fails here it fails again in the worker, which can report it.
with contextlib.suppress(Exception):
    import_tensorflow()
