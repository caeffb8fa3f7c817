"""Decides what changed between two sides, figure by figure. docs/method.md states the rule."""

from collections.abc import Iterator
from dataclasses import replace

from tf_retracing.bench.compare.change import BY_CPU_TIME, Change
from tf_retracing.bench.compare.comparable import why_not_comparable
from tf_retracing.bench.compare.intervals import MIN_SAMPLES, Interval
from tf_retracing.bench.compare.policy import ChangeVerdict, Policy
from tf_retracing.bench.compare.samples import Criteria, judge_samples
from tf_retracing.bench.compare.sides import SideResults
from tf_retracing.bench.metrics import COSTS, INSTRUCTIONS, SAMPLED, Metric
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.recording.phases import Phase

# This is several times the widest spread that `make noise` finds between runs of the same code.
PYTHON_CALLS_TOLERANCE = 0.02
# This is above the widest spread that `make instruction-noise` finds in a cold pass that compiles with XLA.
XLA_INSTRUCTIONS_TOLERANCE = 0.03
INSTRUCTIONS_TOLERANCE = 0.01  # This is above the widest spread in every other pass.
_USE_PAIRS = "measure both sides in pairs, as `run --compare-to` does"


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
    variants = dict.fromkeys(name for name, _ in (*old.cells, *new.cells))
    criteria = Criteria(policy.threshold, rows)
    changes = [change for variant in variants for change in _variant_changes(old, new, variant, criteria)]
    bracketed = (
        _overruled_instructions(changes) if old.shares_a_run_with(new) else _unpaired_times(changes, policy)
    )
    for change in changes:
        is_cost_of_a_baseline = change.variant in new.baselines and change.metric in COSTS
        is_only_informative = change.metric == Metric.PYTHON_CALLS and not policy.fails_on(change.metric)
        is_broken = change.verdict in ("regression", "missing") and change.after is None
        is_bracketed = is_cost_of_a_baseline or is_only_informative or change in bracketed
        yield replace(change, decides=is_broken or not is_bracketed)


def _overruled_instructions(changes: list[Change]) -> list[Change]:
    """Return the instructions of each pass that paired times show to be no slower."""
    passing = ("unchanged", "not worse", "improvement")
    cleared = {(row.variant, row.metric) for row in changes if row.verdict in passing}
    return [row for row in changes if (row.variant, INSTRUCTIONS.get(row.metric)) in cleared]


def _unpaired_times(changes: list[Change], policy: Policy) -> list[Change]:
    """Return the times from separate runs that show no change, if instructions decide in their place."""
    counts = [row for row in changes if row.metric in INSTRUCTIONS]
    if not (policy.fails_on(Metric.INSTRUCTIONS) and any(row.is_judged for row in counts)):
        return []
    refused = {row.variant for row in counts if not row.is_judged}
    times = (row for row in changes if row.metric in INSTRUCTIONS.values())
    # Passing times are included. Otherwise the case's time would pass while another time is still open.
    without_a_change = (row for row in times if row.is_open or row.verdict in ("not worse", "unchanged"))
    return [row for row in without_a_change if row.variant not in refused]


def unsettled_changes(old: CaseResult, new: CaseResult, policy: Policy, rows: int) -> list[Change]:
    """Return the rows that more samples may show to be a regression or an improvement."""
    return [
        change
        for change in compare_case(old, new, policy, rows)
        if change.decides and change.has_both_figures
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
        still_runs = new.cell(variant, Metric.TRACES).value is not None
        if metric in INSTRUCTIONS and still_runs and (was.value is None) != (now.value is None):
            yield _judge_lone_count(change, now)
        elif _is_optional(metric, old, new, variant) and "not measured" in (was.state, now.state):
            yield replace(
                change, verdict="not compared", reason=f"{metric.heading} measured on one side only"
            )
        elif was.value is None or now.value is None:
            verdict, reason = _judge_states(was, now)
            if reason not in reported:  # One row for a failed variant, not one for each of its metrics.
                reported.add(reason)
                yield replace(change, verdict=verdict, reason=reason)
        elif obstacle := why_not_comparable(metric, old, new):
            yield replace(change, verdict="not compared", reason=obstacle)
        elif metric in (Metric.PYTHON_CALLS, *INSTRUCTIONS) and not (was.value and now.value):
            yield replace(change, verdict="not compared", reason="a count of zero gives no ratio")
        elif metric == Metric.PYTHON_CALLS:
            yield _judge_python_calls(change, now.value / was.value)
        elif metric in INSTRUCTIONS:
            yield _judge_instructions(change, old, new, now.value / was.value, criteria.threshold)
        elif metric in SAMPLED:
            yield _judge_samples(change, old, new, criteria)
        elif now.value == was.value:
            yield change
        else:
            worse = now.value < was.value if metric == Metric.CORRECT else now.value > was.value
            yield replace(change, verdict="regression" if worse else "improvement")


def _judge_lone_count(change: Change, now: Cell) -> Change:
    """Judge instructions that only one side has. A count that was lost may have become too long to take."""
    if now.value is not None:
        return replace(change, verdict="not compared", reason="instructions were counted on one side only")
    lost = "failed" if now.state == "failed" else "is missing, or was refused as too long"
    return replace(change, verdict="inconclusive", reason=f"the second side's count of instructions {lost}")


def _is_optional(metric: Metric, old: CaseResult, new: CaseResult, variant: str) -> bool:
    """Return whether a metric that one side lacks was left out by choice, rather than being missing."""
    if metric in SAMPLED:
        return all(result.cell(variant, Metric.TRACES).value is not None for result in (old, new))
    return metric in COSTS and bool(old.cells and new.cells)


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
    if was.state == "measured":
        return "inconclusive", "skipped on the second side only"
    return "not compared", "skipped on one side or both"


def _judge_python_calls(change: Change, factor: float) -> Change:
    margin = 1 + PYTHON_CALLS_TOLERANCE
    ratio = Interval(factor / margin, factor, factor * margin)
    return replace(change, verdict=python_calls_verdict(factor), ratio=ratio)


def python_calls_verdict(factor: float) -> ChangeVerdict:
    """Return the verdict on a ratio of Python calls, after to before."""
    return _verdict_on(factor, PYTHON_CALLS_TOLERANCE)


def _judge_instructions(
    change: Change, old: CaseResult, new: CaseResult, factor: float, threshold: float
) -> Change:
    """Judge a ratio of instructions. If XLA's noise exceeds the threshold, a smaller change is unknown."""
    compiles = any(result.cell(change.variant, Metric.XLA_COMPILES).value for result in (old, new))
    noise = XLA_INSTRUCTIONS_TOLERANCE if compiles and change.metric == Metric.INSTRUCTIONS else 0
    if threshold < noise and _verdict_on(factor, noise) == "unchanged":
        reason = f"with XLA's compiler, instructions vary by up to {noise:.0%}, so raise the threshold"
        return replace(change, verdict="inconclusive", reason=reason)
    was, now = (result.cell(change.variant, change.metric) for result in (old, new))
    phases = _added_by_phase(was, now, factor)
    return replace(change, verdict=instructions_verdict(factor, threshold), phases=phases)


def instructions_verdict(factor: float, threshold: float) -> ChangeVerdict:
    """Return the verdict on a ratio of instructions, after to before."""
    return _verdict_on(factor, instructions_threshold(threshold))


def instructions_threshold(threshold: float) -> float:
    """Return the threshold that instructions are judged by, which is never below their noise."""
    return max(threshold, INSTRUCTIONS_TOLERANCE)


def _verdict_on(factor: float, tolerance: float) -> ChangeVerdict:
    margin = 1 + tolerance
    return "regression" if factor > margin else "improvement" if factor < 1 / margin else "unchanged"


def _judge_samples(change: Change, old: CaseResult, new: CaseResult, criteria: Criteria) -> Change:
    was, now = (result.cell(change.variant, change.metric) for result in (old, new))
    if min(len(was.samples), len(now.samples)) < MIN_SAMPLES:
        return replace(change, verdict="inconclusive", reason=f"record at least {MIN_SAMPLES} samples")
    same_run = old.shares_a_run_with(new)
    has_waits = any(was.waits) or any(now.waits)
    if has_waits:  # The row is tested twice, so each test gets half of its chance of a false alarm.
        criteria = replace(criteria, rows=2 * criteria.rows)
    verdict, ratio, needed, extra_bytes = judge_samples(change.metric, was, now, criteria, same_run=same_run)
    phases = _added_by_phase(was, now, ratio.estimate)
    change = replace(change, verdict=verdict, ratio=ratio, extra_bytes=extra_bytes, phases=phases)
    if verdict != "inconclusive":
        return change
    # An estimate below one suggests that the change has traded waiting for CPU time.
    if has_waits and ratio.estimate > 1 and (by_cpu := _regression_in_cpu_time(change, was, now, criteria)):
        return by_cpu
    if not same_run:
        return replace(change, reason=f"the sides were timed in separate runs, so {_USE_PAIRS}")
    if "timing" not in new.runtime:  # The first release stored such results.
        return replace(change, reason=f"the sides were timed in turn, so {_USE_PAIRS}")
    if needed:
        return replace(change, reason=f"about {needed} samples would settle it", samples_needed=needed)
    return replace(change, reason="more samples are unlikely to show whether a change exceeds the threshold")


def _regression_in_cpu_time(change: Change, was: Cell, now: Cell, criteria: Criteria) -> Change | None:
    """Return a row about CPU time, if the added CPU time alone would make the whole time a regression."""
    cpu_was, cpu_now = was.without_waiting(), now.without_waiting()
    if not (was.value and cpu_was.value):
        return None
    criteria = replace(criteria, threshold=criteria.threshold * was.value / cpu_was.value)
    verdict, ratio, _, _ = judge_samples(change.metric, cpu_was, cpu_now, criteria, same_run=True)
    if verdict != "regression":
        return None
    change = replace(change, before=cpu_was.value, after=cpu_now.value, verdict=verdict, reason=BY_CPU_TIME)
    return replace(change, ratio=ratio, phases=_added_by_phase(cpu_was, cpu_now, ratio.estimate))


def _added_by_phase(was: Cell, now: Cell, factor: float) -> dict[Phase, float]:
    """Split a change into phases. The total follows `factor`, since paired medians may drift apart."""
    if not (was.phases and now.phases and was.value and now.value) or factor == 1:
        return {}
    scale = factor * was.value / now.value
    return {phase: scale * now.phases[phase] - was.phases[phase] for phase in Phase}
