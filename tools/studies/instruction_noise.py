"""Measures how far counts of instructions differ between runs of the same code."""

import sys
from collections import defaultdict

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.instructions import count_instructions, require_valgrind
from tf_retracing.bench.measure.sampling import SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import INSTRUCTIONS
from tools.figures import write_figures
from tools.paths import INSTRUCTION_NOISE
from tools.studies.load import beside_busy_processes


def measure_instruction_noise(rounds: int, busy: int) -> None:
    """Count every variant that asv counts, each round in a new Valgrind, and store the counts."""
    require_valgrind()
    counts: dict[str, dict[str, list[int]]] = {metric: defaultdict(list) for metric in INSTRUCTIONS}
    with beside_busy_processes(busy) as load:
        for _ in range(rounds):
            with Side(SideSetup()) as side:
                entries = [
                    SamplerEntry(side, case.name, variant.name, case.default_size)
                    for case in all_cases().values()
                    for variant in case.tracked_variants
                ]
                sampler = count_instructions(entries, progress=lambda line: print(line, file=sys.stderr))
                runtime = side.describe()
            for entry in (entry for entry in entries if entry not in sampler.dropped):
                for metric in INSTRUCTIONS:
                    counts[metric][f"{entry.case}.{entry.variant}"].append(sampler.readings[entry][0][metric])
        write_figures(INSTRUCTION_NOISE, {"rounds": rounds, **counts, **load.described(), "runtime": runtime})
