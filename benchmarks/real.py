"""Benchmarks every case's real workload. These are slow, so asv sees them only under TF_RETRACING_REAL=1."""

import os

from tf_retracing.asv import benchmarks

if os.environ.get("TF_RETRACING_REAL") == "1":
    globals().update(benchmarks(workload="real"))
