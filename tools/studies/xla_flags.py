"""Measures what one XLA compile takes on each version, under the flags that affect it."""

import contextlib

from tf_retracing.bench.measure.runtime import cpu_name
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tools.environments import find_version, locked_python
from tools.figures import write_figures
from tools.paths import XLA_FLAGS

VERSIONS = ("2.17", "2.18", "2.19", "2.20", "newest")
FLAGS = ("", "--xla_cpu_use_thunk_runtime=false", "--xla_cpu_parallel_codegen_split_count=1")
COMPILES = 16


def measure_xla_flags(rounds: int) -> None:
    """Time every version and flag together, and store the samples.

    The first version is the baseline for the others, and runs without flags.
    """
    versions = [find_version(name) for name in VERSIONS]
    sampler, entries = Sampler(), {}
    with contextlib.ExitStack() as stack:
        for version in versions:
            python = locked_python(version, version.own_environment)
            for flag in FLAGS[:1] if version == versions[0] else FLAGS:
                side = stack.enter_context(Side(SideSetup(str(python), variables={"XLA_FLAGS": flag})))
                entries[version.tensorflow, flag] = SamplerEntry(
                    side, "xla_shapes", "input_signature", COMPILES
                )
        sampler.time(entries.values(), rounds, steady=False)
    runs = []
    for (tensorflow, flag), entry in entries.items():
        # XLA ends a process whose flag it doesn't know, which leaves no samples.
        seconds = [sample / COMPILES for sample in sampler.cells(entry)[Metric.COLD].samples]
        runs.append({"tensorflow": tensorflow, "flag": flag, "seconds": seconds})
    write_figures(XLA_FLAGS, {"compiles": COMPILES, "rounds": rounds, "cpu": cpu_name(), "runs": runs})
