"""Measures how sharing a core biases a ratio and a time, against runs that have the core to themselves."""

import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.compare.intervals import Difference, t_quantile
from tf_retracing.bench.measure.cores import idlest_cores
from tf_retracing.bench.measure.passes import Reading
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS, Side, SideSetup
from tf_retracing.bench.measure.together import Participant, together
from tf_retracing.bench.metrics import Metric
from tf_retracing.errors import UsageError
from tools.figures import write_figures
from tools.paths import BIAS_CHECK
from tools.studies.load import beside_busy_processes


@dataclass(frozen=True)
class VariantPair:
    """Two variants of a case whose ratio is measured both ways."""

    label: str
    case: str
    first: str
    second: str
    is_crowded: bool = False  # Whether the case's other variants share the core too.


PAIRS = [
    VariantPair("Tracing", "python_scalars", "python_float", "tensor"),
    VariantPair("Large kernels", str(Path(__file__).with_name("kernels_case.py")), "sums", "products"),
    VariantPair("XLA", "xla_shapes", "jit_each_length", "without_xla"),
    VariantPair("Unequal sides", "python_scalars", "python_float", "eager"),
    VariantPair(
        "Tracing, among all the variants", "python_scalars", "python_float", "tensor", is_crowded=True
    ),
]


def check_bias(rounds: int) -> None:
    """Measure every pair for this many rounds, and store the figures."""
    with Side(SideSetup()) as side, beside_busy_processes(0) as load:
        rows = [_measure(side, pair, rounds) for pair in PAIRS]
        write_figures(
            BIAS_CHECK, {"rounds": rounds, "pairs": rows, **load.described(), "runtime": side.describe()}
        )


def _measure(side: Side, pair: VariantPair, rounds: int) -> dict[str, Any]:
    """Measure one pair. A round runs both together, each alone on one core, and the first on any core."""
    print(pair.label, file=sys.stderr)
    [case] = select_cases([pair.case])
    entries = {
        info.name: SamplerEntry(side, pair.case, info.name, case.default_size) for info in case.variants
    }
    both = [entries[pair.first], entries[pair.second]]
    sharing = list(entries.values()) if pair.is_crowded else both
    sampler, free = Sampler(), []
    alone: dict[SamplerEntry, list[float]] = {entry: [] for entry in both}
    for number in range(rounds):
        order = 1 if number % 2 else -1
        sampler.time(sharing[::order], 1, steady=False)
        for entry in both[::order]:
            alone[entry].append(_alone(entry, idlest_cores()[0])[Metric.COLD])
        free.append(_alone(both[0], core=None))
    shared = {entry: sampler.cells(entry)[Metric.COLD].samples for entry in both}
    return {
        "label": pair.label,
        "variants": [pair.first, pair.second],
        "paired": _ratio(shared[both[0]], shared[both[1]]),
        "in_turn": _ratio(alone[both[0]], alone[both[1]]),
        "seconds_shared_over_alone": _ratio(shared[both[0]], alone[both[0]]),
        "spread_of_seconds": _spread(shared[both[0]]),
        "spread_of_wall_seconds": _spread([reading[Metric.COLD] for reading in free]),
    }


def _alone(entry: SamplerEntry, core: int | None) -> Reading:
    outcome = together(
        {entry: Participant(entry.side, entry.subject)}, core, DEFAULT_TIMEOUT_SECONDS, steady=False
    )
    if isinstance(reading := outcome[entry], Exception):
        raise UsageError(f"{entry.variant} failed: {reading}")
    return reading


def _ratio(above: Sequence[float], below: Sequence[float]) -> dict[str, float]:
    """Return the paired ratio, the margin of its 95% confidence interval, and the spread of one round."""
    change = Difference.of_logarithms(below, above, paired=True)
    spread = math.sqrt(change.variance)
    margin = t_quantile(0.025, change.samples - 1) * spread / math.sqrt(change.samples)
    return {"ratio": round(math.exp(change.mean), 3), "margin": round(margin, 4), "spread": round(spread, 4)}


def _spread(samples: Sequence[float]) -> float:
    return round(statistics.stdev(map(math.log, samples)), 4)
