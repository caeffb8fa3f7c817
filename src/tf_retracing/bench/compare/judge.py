"""Decides what changed between two sides, figure by figure. docs/method.md states the rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from tf_retracing.bench.compare.intervals import MIN_SAMPLES, Interval
from tf_retracing.bench.compare.policy import ChangeVerdict, Policy
from tf_retracing.bench.compare.samples import Criteria, judge_samples
from tf_retracing.bench.compare.sides import SideResults
from tf_retracing.bench.metrics import INSTRUCTIONS, SAMPLED, Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell, ResultKey
from tf_retracing.case import Workload
from tf_retracing.recording.phases import Phase

# This is several times the widest spread that `make noise` finds between runs of the same code.
PYTHON_CALLS_TOLERANCE = 0.02
_COSTS = (*SAMPLED, *INSTRUCTIONS, Metric.PYTHON_CALLS)
CODE_DIFFERS = "the case's code differs"
ONLY_ONE_WHOLE = "only one side was measured on the whole machine"
_USE_PAIRS = "measure both sides in pairs, as `run --compare-to` does"


@dataclass(frozen=True)
class Change:
    """One row of a comparison: a metric of a variant before and after, with its verdict."""

    case: str
    size: int
    variant: str
    metric: Metric
    before: float | None
    after: float | None
    verdict: ChangeVerdict
    reason: str = ""
    ratio: Interval | None = None
    workload: Workload = "small"
    decides: bool = True  # Whether it counts towards its case's verdict.
    samples_needed: int | None = None
    extra_bytes: Interval | None = None  # The change in bytes, for memory.
    phases: Mapping[Phase, float] = field(default_factory=dict)  # Seconds added to a cold time, by phase.

    @property
    def key(self) -> ResultKey:
        """Return the case, size and workload that the row belongs to."""
        return self.case, self.size, self.workload

    @property
    def factor(self) -> float:
        """Return the ratio of after to before. One is added to counts, which may be zero."""
        return (self.ratio and self.ratio.estimate) or (1 + (self.after or 0)) / (1 + (self.before or 0))

    def looks_worse(self, policy: Policy) -> bool:
        """Return whether the estimate, ignoring its interval, is worse by more than the threshold."""
        return self.factor > 1 + policy.threshold

    def looks_better(self, policy: Policy) -> bool:
        """Return whether the estimate, ignoring its interval, is better by more than the threshold."""
        return self.factor < 1 / (1 + policy.threshold)

    @property
    def is_open(self) -> bool:
        """Return whether the row was measured on both sides, and yet may hide a regression."""
        is_measured = None not in (self.before, self.after)
        return self.decides and is_measured and self.verdict in ("inconclusive", "not compared")


def compare(before: SideResults, after: SideResults, policy: Policy) -> list[Change]:
    """Return a row for every metric of every variant that either side has."""
    rows = sum(
        metric in SAMPLED and cell.value is not None and variant not in after[key].baselines
        for key in before.keys() & after.keys()
        for (variant, metric), cell in after[key].cells.items()
    )
    changes: list[Change] = []
    for key in sorted(before.keys() | after.keys()):
        case, size, workload = key
        absent = CaseResult(case, size, fingerprint="", workload=workload)
        changes += compare_case(before.get(key, absent), after.get(key, absent), policy, rows)
    return changes


def compare_case(old: CaseResult, new: CaseResult, policy: Policy, rows: int) -> Iterator[Change]:
    """Yield one case's rows.

    `rows` is the number of times and memory figures in the whole comparison, for the Bonferroni correction.
    """
    for variant in dict.fromkeys(name for name, _ in (*old.cells, *new.cells)):
        changes = list(_variant_changes(old, new, variant, Criteria(policy.threshold, rows)))
        cleared = {row.metric for row in changes if row.verdict in ("unchanged", "not worse", "improvement")}
        for change in changes:
            is_baseline_s_cost = variant in new.baselines and change.metric in _COSTS
            is_only_informative = change.metric == Metric.PYTHON_CALLS and not policy.fails_on(change.metric)
            # Instructions only stand in for time, so they can't overrule a time that has been cleared.
            is_only_informative |= INSTRUCTIONS.get(change.metric) in cleared
            is_broken = change.verdict in ("regression", "missing") and change.after is None
            yield replace(change, decides=is_broken or not (is_baseline_s_cost or is_only_informative))


def unsettled_changes(old: CaseResult, new: CaseResult, policy: Policy, rows: int) -> list[Change]:
    """Return the rows that more samples may show to be a regression or an improvement."""
    return [
        change
        for change in compare_case(old, new, policy, rows)
        if change.decides
        if change.verdict == "inconclusive" or (change.verdict == "not worse" and change.looks_better(policy))
    ]


def _variant_changes(old: CaseResult, new: CaseResult, variant: str, criteria: Criteria) -> Iterator[Change]:
    metrics = dict.fromkeys(metric for name, metric in (*old.cells, *new.cells) if name == variant)
    reported = set()
    for metric in (metric for metric in metrics if metric != Metric.WARNINGS):
        was, now = old.cell(variant, metric), new.cell(variant, metric)
        change = Change(
            old.case, old.size, variant, metric, was.value, now.value, "unchanged", workload=old.workload
        )
        if _is_optional(metric, old, new, variant) and "not measured" in (was.state, now.state):
            yield replace(
                change, verdict="not compared", reason=f"{metric.heading} measured on one side only"
            )
        elif was.value is None or now.value is None:
            verdict, reason = _judge_states(was, now)
            if reason not in reported:  # One row for a failed variant, not one for each of its metrics.
                reported.add(reason)
                yield replace(change, verdict=verdict, reason=reason)
        elif obstacle := _why_not_comparable(metric, old, new):
            yield replace(change, verdict="not compared", reason=obstacle)
        elif metric == Metric.PYTHON_CALLS:
            yield _judge_python_calls(change, now.value / was.value)
        elif metric in INSTRUCTIONS:
            yield replace(change, verdict=_verdict_on(now.value / was.value, criteria.threshold))
        elif metric in SAMPLED:
            yield _judge_samples(change, old, new, criteria)
        elif now.value == was.value:
            yield change
        else:
            worse = now.value < was.value if metric == Metric.CORRECT else now.value > was.value
            yield replace(change, verdict="regression" if worse else "improvement")


def _is_optional(metric: Metric, old: CaseResult, new: CaseResult, variant: str) -> bool:
    """Return whether a metric that one side lacks was left out by choice, rather than being missing."""
    if metric in SAMPLED:
        return all(result.cell(variant, Metric.TRACES).value is not None for result in (old, new))
    return metric in _COSTS and bool(old.cells and new.cells)


def _judge_states(was: Cell, now: Cell) -> tuple[ChangeVerdict, str]:
    """Return the verdict and its reason for a row that lacks a value on one side or both."""
    if now.state == "failed":
        return ("missing", "fails on both sides") if was.state == "failed" else ("regression", "now fails")
    if now.state == "not measured":
        return "missing", "no result on the second side"
    if was.state == "not measured":
        return "new", "no result on the first side"
    if was.state == "failed":
        return "improvement", "no longer fails"
    return "not compared", "skipped on one side or both"


def _why_not_comparable(metric: Metric, old: CaseResult, new: CaseResult) -> str | None:
    """Return why a metric of two results can't be compared, or None if it can.

    Counts hold on any machine. They may differ with other devices, because Keras turns XLA on for a GPU.
    """
    if (old.timing == Timing.WHOLE_MACHINE) != (new.timing == Timing.WHOLE_MACHINE):
        return ONLY_ONE_WHOLE
    # The first release's JSON has no fingerprints, and gets the benefit of the doubt.
    is_other_code = old.fingerprint and new.fingerprint and old.fingerprint != new.fingerprint
    if metric in _COSTS and is_other_code:
        return CODE_DIFFERS
    if metric not in SAMPLED:
        return None
    hardware = ["cpu", "threads"]
    if old.timing == Timing.WHOLE_MACHINE:
        hardware.append("devices")
    # In one run, only TensorFlow's own default can make oneDNN differ, and that is part of the upgrade.
    if not old.shares_a_run_with(new):
        hardware += [key for key in ("cpu_model", "onednn") if key in old.runtime and key in new.runtime]
    if old.machine != new.machine or any(old.runtime.get(key) != new.runtime.get(key) for key in hardware):
        return "measured on different machines"
    if metric != Metric.MEMORY and old.timing != new.timing:
        return "only one side was held to one core"
    return None


def _judge_python_calls(change: Change, factor: float) -> Change:
    margin = 1 + PYTHON_CALLS_TOLERANCE
    ratio = Interval(factor / margin, factor, factor * margin)
    return replace(change, verdict=python_calls_verdict(factor), ratio=ratio)


def python_calls_verdict(factor: float) -> ChangeVerdict:
    """Return the verdict on a ratio of Python calls, after to before."""
    return _verdict_on(factor, PYTHON_CALLS_TOLERANCE)


def _verdict_on(factor: float, tolerance: float) -> ChangeVerdict:
    margin = 1 + tolerance
    return "regression" if factor > margin else "improvement" if factor < 1 / margin else "unchanged"


def _judge_samples(change: Change, old: CaseResult, new: CaseResult, criteria: Criteria) -> Change:
    was, now = (result.cell(change.variant, change.metric) for result in (old, new))
    if min(len(was.samples), len(now.samples)) < MIN_SAMPLES:
        return replace(change, verdict="inconclusive", reason=f"record at least {MIN_SAMPLES} samples")
    same_run = old.shares_a_run_with(new)
    verdict, ratio, needed, extra_bytes = judge_samples(change.metric, was, now, criteria, same_run=same_run)
    phases = _added_by_phase(was, now, ratio.estimate)
    change = replace(change, verdict=verdict, ratio=ratio, extra_bytes=extra_bytes, phases=phases)
    if verdict != "inconclusive":
        return change
    if not same_run:
        return replace(change, reason=f"the rounds were not interleaved, so {_USE_PAIRS}")
    if "timing" not in new.runtime:
        return replace(change, reason=f"the sides were timed in turn, so {_USE_PAIRS}")
    if needed:
        return replace(change, reason=f"about {needed} samples would settle it", samples_needed=needed)
    return replace(change, reason="more samples are unlikely to show whether a change exceeds the threshold")


def _added_by_phase(was: Cell, now: Cell, factor: float) -> dict[Phase, float]:
    """Split a change in time into phases. The total follows the paired ratio, as medians may drift apart."""
    if not (was.phases and now.phases and was.value and now.value) or factor == 1:
        return {}
    scale = factor * was.value / now.value
    return {phase: scale * now.phases[phase] - was.phases[phase] for phase in Phase}
