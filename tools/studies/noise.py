"""Measures how far Python calls and memory differ between runs of the same code."""

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tools.figures import write_figures
from tools.paths import NOISE
from tools.recommendation import leading_variants


def measure_noise(rounds: int) -> None:
    """Store the widest spread among all cases' leading variants, on the small workload."""
    sampler = Sampler()
    with Side(SideSetup()) as side:
        runtime = side.describe()
        for case in all_cases().values():
            variants = [variant for variant in leading_variants(case) if not variant.raises]
            entries = [SamplerEntry(side, case.name, variant.name, case.default_size) for variant in variants]
            sampler.count(entries * rounds, "calls")
            sampler.time(entries, rounds, steady=False)
    measured = [sampler.cells(entry) for entry in list(sampler.readings) if entry not in sampler.dropped]
    calls, memory = (
        [cells[metric].samples for cells in measured] for metric in (Metric.PYTHON_CALLS, Metric.MEMORY)
    )
    outcome = {
        "rounds": rounds,
        "variants": len(calls),
        "python_calls": max(max(samples) / min(samples) - 1 for samples in calls),
        "memory_bytes": max(max(samples) - min(samples) for samples in memory),
        "runtime": runtime,
    }
    write_figures(NOISE, outcome)
