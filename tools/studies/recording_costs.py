"""Measures the CPU time that `explain` adds to whole jobs.

A job runs with and without `explain` at once, on one core, so that noise affects both alike.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.errors import UsageError
from tools.figures import write_figures
from tools.paths import RECORDING_COSTS

_PROGRAMS = Path("tests/explain/programs")
_EFFICIENT_NET = """
import numpy as np, tensorflow as tf
model = tf.keras.applications.EfficientNetB0(weights=None, input_shape=(32, 32, 3), classes=10)
model.compile("adam", "sparse_categorical_crossentropy")
model.fit(np.ones((32, 32, 32, 3), "float32"), np.arange(32) % 10, batch_size=8, verbose=0)
"""
_BRANCHING_STAGE = """
def stage_{number}(x, size):
    for repeat in range(2):
        if size > repeat and size % 2:
            x = x + {number}
        elif size > 100 or not size:
            return x
    return x
"""


def _jobs() -> dict[str, str]:
    """Return each job's source by its description."""
    stages = "".join(_BRANCHING_STAGE.format(number=number) for number in range(60))
    calls = "".join(f"    x = stage_{number}(x, 3)\n" for number in range(60))
    run = f"@tf.function\ndef run(x):\n{calls}    return x\nrun(tf.ones(2))"
    return {
        "Four steps of EfficientNetB0's `fit`": _EFFICIENT_NET,
        "A first call that is mostly AutoGraph": f"import tensorflow as tf\n{stages}\n{run}",
        "A Python loop of 220 steps around a GRU cell": (_PROGRAMS / "bell_ringer.py").read_text(),
        "An LSTM with `unroll=True`": (_PROGRAMS / "glacier_creep.py").read_text(),
        "An 80 MB constant": (_PROGRAMS / "vineyard_yield.py").read_text(),
        "20,000 calls of a tiny graph": (_PROGRAMS / "coin_hoard.py").read_text(),
    }


def cpu_seconds(script: Path) -> tuple[float, float]:
    """Return the CPU time of a script's processes without `explain`, and then with it and its report."""
    core = max(os.sched_getaffinity(0))
    runs = [
        subprocess.Popen(
            [sys.executable, *start, script],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
        for start in ([], ["-m", "tf_retracing", "explain"])
    ]
    endings = [os.wait4(run.pid, 0) for run in runs]
    if any(status for _, status, _ in endings):
        raise UsageError(f"This job failed:\n{script.read_text()}")
    plain, recorded = (usage.ru_utime + usage.ru_stime for _, _, usage in endings)
    return plain, recorded


def measure_recording(rounds: int) -> None:
    """Run every job with and without `explain`, and store the median ratios of CPU time."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, source in _jobs().items():
            (script := Path(folder, "job.py")).write_text(source)
            pairs = [cpu_seconds(script) for _ in range(rounds)]
            ratio = statistics.median(recorded / plain for plain, recorded in pairs)
            rows.append(
                {"job": name, "cpu_seconds": statistics.median(plain for plain, _ in pairs), "ratio": ratio}
            )
            print(f"{name}: {ratio - 1:+.1%}", file=sys.stderr)
    with Side(SideSetup()) as side:
        write_figures(RECORDING_COSTS, {"rounds": rounds, "jobs": rows, "runtime": side.describe()})
