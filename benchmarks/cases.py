"""Every case's small workload. TF_RETRACING_FULL_SWEEP=1 adds the sizes above the default."""

import os

from tf_retracing.bench.asv import adapter
from tf_retracing.bench.catalog import all_cases

adapter.prepare_process()
for _case in all_cases().values():
    globals().update(
        adapter.small_benchmarks(_case, larger_sizes=os.environ.get("TF_RETRACING_FULL_SWEEP") == "1")
    )
