"""Benchmarks every case's small workload.

TF_RETRACING_FULL_SWEEP=1 adds the sizes above the default. TF_RETRACING_INSTRUCTIONS=0 leaves out
instructions.
"""

import os

from tf_retracing.asv import benchmarks

globals().update(
    benchmarks(
        larger_sizes=os.environ.get("TF_RETRACING_FULL_SWEEP") == "1",
        instructions=os.environ.get("TF_RETRACING_INSTRUCTIONS") != "0",
    )
)
