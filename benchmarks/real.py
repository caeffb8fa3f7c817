"""Every case's real workload. They are slow, so asv sees them only under TF_RETRACING_REAL=1."""

import os

from tf_retracing.bench.asv import adapter
from tf_retracing.bench.catalog import all_cases

if os.environ.get("TF_RETRACING_REAL") == "1":
    for _case in all_cases().values():
        globals().update(adapter.real_benchmarks(_case))
