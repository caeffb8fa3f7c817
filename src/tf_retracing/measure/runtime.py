"""Brings a measuring process into a known state, and describes it."""

import gc
import os
import platform
import subprocess
import sys
from pathlib import Path

THREADS = 1


def import_tensorflow() -> None:
    """Import TensorFlow and Keras without running an op, so that the process can still fork."""
    if "keras" in sys.modules:
        return
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = str(THREADS)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    import tensorflow  # noqa: F401

    import keras  # noqa: F401  # isort: skip

    # Otherwise a full collection scans all of TensorFlow, in whichever pass happens to trigger it.
    gc.collect()
    gc.freeze()


def start_tensorflow(*, xla: bool) -> None:
    """Pay TensorFlow's one-off start-up on an unrelated function, so that no variant is billed for it."""
    import_tensorflow()
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)

    def unrelated(x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(x @ x)

    tf.function(unrelated)(tf.ones((3, 3)))
    if xla:
        tf.function(unrelated, jit_compile=True)(tf.ones((3, 3)))


def describe_runtime() -> dict[str, str]:
    """What this process measures with. Call it after `start_tensorflow`."""
    import keras
    import numpy as np
    import tensorflow as tf

    return {
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "cpu": cpu_name(),
        "threads": str(tf.config.threading.get_intra_op_parallelism_threads()),
    }


def cpu_name() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
