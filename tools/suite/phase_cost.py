"""Measures how much longer a cold pass takes when its phases are measured."""

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.compare.intervals import Difference
from tf_retracing.bench.measure.cores import idlest_core
from tf_retracing.bench.measure.sampling import Entry
from tf_retracing.bench.measure.side import DEFAULT_TIMEOUT_SECONDS, Setting, Side
from tf_retracing.bench.measure.together import Entrant, together
from tf_retracing.bench.metrics import Metric
from tools.figures import write_figures
from tools.paths import PHASE_COST
from tools.recommendation import TAIL


def measure_phase_cost(rounds: int) -> dict[str, object]:
    """Time each case's first bad variant and recommended fix in pairs, with phases and without."""
    pairs = []
    variants = [(case, v) for case in all_cases().values() for v in (case.first_bad, case.recommended)]
    variants = [(case, variant) for case, variant in variants if not variant.raises]
    with Side(Setting()) as plain, Side(Setting()) as split:
        runtime = plain.describe()
        for case, variant in variants * rounds:
            plain, split = split, plain  # Each side's layout in memory has a speed of its own.
            subject = Entry(plain, case.name, variant.name, case.default_size).subject
            entrants = {
                plain: Entrant(plain, subject | {"phase_clock": None}),
                split: Entrant(split, subject),
            }
            answers = together(entrants, idlest_core(), DEFAULT_TIMEOUT_SECONDS, steady=False)
            pairs.append([_cold_seconds(answers[side]) for side in (plain, split)])
    ratio = Difference.of_logarithms(*zip(*pairs, strict=True), paired=True).interval_at_one_look(TAIL)
    outcome = {
        "pairs": len(pairs),
        "variants": len(variants),
        "ratio": ratio.as_factors(),
        "runtime": runtime,
    }
    write_figures(PHASE_COST, outcome)
    return outcome


def _cold_seconds(answer: dict[str, float] | Exception) -> float:
    if isinstance(answer, Exception):
        raise answer
    return answer[Metric.COLD]
