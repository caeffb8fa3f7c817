"""Brings a measuring process into a known state, and describes it."""

import functools
import gc
import os
import platform
import subprocess
import sys
from pathlib import Path

from tf_retracing.recorder.onednn import uses_onednn
from tf_retracing.versions import keras_version

# This limits TensorFlow's operations. XLA compiles in threads of its own, which only pinning confines.
THREADS = 1
WHOLE_MACHINE_VARIABLE = "TF_RETRACING_WHOLE_MACHINE"


def _is_confined() -> bool:
    return not os.environ.get(WHOLE_MACHINE_VARIABLE)


def import_tensorflow() -> None:
    """Import TensorFlow and Keras without running an op, so that the process can still fork."""
    if "keras" in sys.modules or "tf_keras" in sys.modules:
        return
    if _is_confined():
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
            os.environ[variable] = str(THREADS)
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    keras_version()  # This imports TensorFlow and Keras.
    # Otherwise a full collection scans all of TensorFlow, in whichever pass happens to trigger it.
    gc.collect()
    gc.freeze()


@functools.cache
def configure_tensorflow() -> None:
    """Limit TensorFlow to one thread and hide GPUs, unless the whole machine is to be used.

    This must come before any op, and a user's modules may run ops as they are imported.
    """
    import_tensorflow()
    import tensorflow as tf

    if not _is_confined():
        return
    tf.config.set_visible_devices([], "GPU")
    # Keras turns XLA on wherever there is a physical GPU, even a hidden one. Keras 2 asks through compat.v2.
    tf.config.list_physical_devices = tf.compat.v2.config.list_physical_devices = (
        tf.config.get_visible_devices
    )
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)


def start_tensorflow(*, xla: bool) -> None:
    """Pay TensorFlow's one-off start-up on an unrelated function, so that no variant is billed for it."""
    configure_tensorflow()
    import tensorflow as tf

    def unrelated(x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(x @ x)

    tf.function(unrelated)(tf.ones((3, 3)))
    if xla:
        tf.function(unrelated, jit_compile=True)(tf.ones((3, 3)))


def release_arrays() -> None:
    """Make TensorFlow free the NumPy arrays that it has copied, which it keeps until its next conversion.

    Otherwise the measured pass would free them, and seem to take less memory.
    """
    import numpy as np
    import tensorflow as tf

    tf.constant(np.zeros(1)).numpy()


def describe_runtime() -> dict[str, str]:
    """Return this process's versions, CPU, threads and devices. Call it after `start_tensorflow`."""
    import numpy as np
    import tensorflow as tf

    return {
        "tensorflow": tf.__version__,
        "keras": keras_version(),
        "numpy": np.__version__,
        "python": platform.python_version(),
        # Builds of one version differ in their optimizations, and so in the instructions that they run.
        "python_build": " ".join([*platform.python_build(), platform.python_compiler()]),
        "cpu": cpu_name(),
        # A cloud gives several generations of CPU one name.
        "cpu_model": "-".join(filter(None, map(_cpu_detail, ("cpu family", "model", "CPU part")))),
        "onednn": "on" if uses_onednn() else "off",
        "threads": str(tf.config.threading.get_intra_op_parallelism_threads()),
        "devices": ", ".join(device.name.partition(":")[2] for device in tf.config.list_logical_devices()),
    }


def cpu_name() -> str:
    """Return the CPU's marketing name, or the nearest thing to it that the system reports."""
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    return _cpu_detail("model name") or platform.processor() or platform.machine()


def _cpu_detail(name: str) -> str:
    """Return one of Linux's facts about the first CPU, or an empty string."""
    cpuinfo = Path("/proc/cpuinfo")
    facts = (line.partition(":") for line in (cpuinfo.read_text().splitlines() if cpuinfo.exists() else ()))
    return next((value.strip() for key, _, value in facts if key.strip() == name), "")
