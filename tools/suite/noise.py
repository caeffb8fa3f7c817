"""Measures how far Python calls and memory differ between runs of the same code."""

import json
from collections.abc import Callable
from functools import partial

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.passes import Reading, Subject, count_python_calls, time_passes
from tf_retracing.bench.measure.sampling import Sampler
from tf_retracing.bench.measure.session import probe_runtime
from tf_retracing.bench.measure.worker import in_new_process
from tf_retracing.bench.metrics import Metric
from tf_retracing.files import write_atomically
from tools.paths import NOISE
from tools.recommendation import leading_variants


def measure_noise(rounds: int) -> dict[str, object]:
    """The widest spread of any leading variant of any case, on the small workload."""
    calls = _repeated(count_python_calls, Metric.PYTHON_CALLS, rounds)
    memory = _repeated(partial(time_passes, steady=False), Metric.MEMORY, rounds)
    outcome = {
        "format": 1,
        "rounds": rounds,
        "variants": len(calls),
        "python_calls": max(max(samples) / min(samples) - 1 for samples in calls),
        "memory_bytes": max(max(samples) - min(samples) for samples in memory),
        "runtime": in_new_process(probe_runtime),
    }
    write_atomically(NOISE, json.dumps(outcome, indent=1) + "\n")
    return outcome


def _repeated(measure: Callable[[Subject], Reading], metric: Metric, rounds: int) -> list[tuple[float, ...]]:
    subjects = [Subject(c, v.name, c.default_size) for c in all_cases().values() for v in leading_variants(c)]
    sampler: Sampler[Subject] = Sampler()
    sampler.take({subject: partial(measure, subject) for subject in subjects}, rounds, timed=False)
    return [
        cell.samples for each in subjects for cell in sampler.cells(each, [metric]).values() if cell.samples
    ]
