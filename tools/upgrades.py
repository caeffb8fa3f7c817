"""Works out what changed between TensorFlow versions: in counts, in instructions and in each phase."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.change import Change
from tf_retracing.bench.compare.comparable import why_not_comparable
from tf_retracing.bench.compare.judge import compare_case
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.metrics import COUNTS, Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import cell_text
from tf_retracing.recording.phases import Phase
from tf_retracing.versions import minor_version

LARGE_STEP = 0.15  # A phase that changes by this share in one release is listed.
# A first run's split is an estimate, and a small part of a large compile would swamp these phases.
_BLURRED_BY_XLA = (Phase.OPTIMIZATION, Phase.RUNNING)
ResultsByCase = Mapping[CaseInfo, list[CaseResult]]


class PhaseStep(NamedTuple):
    """A large change of one phase, and the case that adds the most to it."""

    old: str
    new: str
    phase: Phase
    factor: float
    case: CaseInfo


class SameWork:
    """The variants that trace and compile equally often on every version.

    A change in their instructions is a change in what the same work costs.
    """

    def __init__(self, results: ResultsByCase) -> None:
        self._results = {
            case: {result.tensorflow: result for result in found} for case, found in results.items()
        }
        cases_on = Counter(version for found in self._results.values() for version in found)
        # A version on which only a few cases were counted would shrink the set to those cases.
        most = max(cases_on.values(), default=0)
        self.versions = sorted(
            (version for version in cases_on if 2 * cases_on[version] > most), key=minor_version
        )
        latest = {version: result for found in self._results.values() for version, result in found.items()}
        self.columns = [latest[version] for version in self.versions]  # One result for each version.
        self.variants = [
            (case, variant.name)
            for case, found in self._results.items()
            if set(self.versions) <= set(found)
            for variant in case.tracked_variants
            if _does_the_same_work([found[version] for version in self.versions], variant.name)
        ]

    def total(self, phase: Phase, version: str, only: CaseInfo | None = None) -> float:
        """Return the instructions that all the variants, or only those of one case, spend on a phase."""
        chosen = (
            (self._results[case][version], variant) for case, variant in self.variants if only in (None, case)
        )
        return sum(
            result.cell(variant, Metric.INSTRUCTIONS).phases[phase]
            for result, variant in chosen
            if not (phase in _BLURRED_BY_XLA and result.cell(variant, Metric.XLA_COMPILES).value)
        )

    def factor(self, phase: Phase, old: str, new: str) -> float | None:
        """Return the ratio of a phase's instructions on two versions, or None if either has none."""
        was, now = self.total(phase, old), self.total(phase, new)
        return now / was if was and now else None

    def large_steps(self) -> Iterator[PhaseStep]:
        """Yield each phase that changed by LARGE_STEP or more from one version to the next."""
        for old, new in pairwise(self.versions):
            for phase in Phase:
                if (factor := self.factor(phase, old, new)) and abs(factor - 1) >= LARGE_STEP:
                    added = {
                        case: self.total(phase, new, case) - self.total(phase, old, case)
                        for case, _ in self.variants
                    }
                    yield PhaseStep(
                        old, new, phase, factor, (max if factor > 1 else min)(added, key=added.__getitem__)
                    )


def _does_the_same_work(results: list[CaseResult], variant: str) -> bool:
    work = {
        (result.cell(variant, Metric.TRACES).value, result.cell(variant, Metric.XLA_COMPILES).value)
        for result in results
    }
    if len(work) > 1 or any(why_not_comparable(Metric.INSTRUCTIONS, *pair) for pair in pairwise(results)):
        return False
    return all(result.cell(variant, Metric.INSTRUCTIONS).phases for result in results)


def instructions_change(old: CaseResult, new: CaseResult, variant: str) -> Change | None:
    """Return `compare`'s row for a variant's cold instructions, or None if they weren't compared."""
    rows = (row for row in compare_case(old, new, Policy(), rows=1) if row.is_judged)
    return next((row for row in rows if (row.variant, row.metric) == (variant, Metric.INSTRUCTIONS)), None)


def exact_change(old: CaseResult, new: CaseResult, variant: str) -> str:
    """Describe how a variant's counts or output changed, or return nothing if they didn't."""
    was, now = (result.cell(variant, Metric.TRACES).state for result in (old, new))
    if was != now:
        return f"{was} → {now}".replace("measured", "runs") if "not measured" not in (was, now) else ""
    changes = []
    for metric in COUNTS:
        before, after = (cell_text(metric, result.cell(variant, metric)) for result in (old, new))
        if before != after:
            changes.append(f"{metric.heading} {before} → {after}")
    return "; ".join(changes)


def trace_cost(case: CaseInfo, result: CaseResult) -> float | None:
    """Return the instructions of one trace, where the bad variant makes one for each unit of size."""
    cold, hit = result.cell(case.first_bad.name, Metric.INSTRUCTIONS).value, hit_cost(case, result)
    return cold / result.size - hit if cold and hit else None


def hit_cost(case: CaseInfo, result: CaseResult) -> float | None:
    """Return the instructions of one call that finds its graph in the cache."""
    steady = result.cell(case.first_bad.name, Metric.STEADY_INSTRUCTIONS).value
    return steady and steady / result.size
