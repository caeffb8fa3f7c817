"""Puts a comparison in words: its first sentence, and one line for each case that didn't stay the same."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from tf_retracing.bench import text
from tf_retracing.bench.compare.change import BY_CPU_TIME, Change
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import instructions_threshold
from tf_retracing.bench.compare.overview import WORST_FIRST, CaseVerdict, worst_verdict
from tf_retracing.bench.compare.policy import KINDS, ChangeVerdict, Policy
from tf_retracing.bench.metrics import COUNTS, INSTRUCTIONS, PHASED, SAMPLED, Metric
from tf_retracing.recording.phases import Phase

WIDEST_BOUND = 10  # An interval that reaches past this factor both ways says nothing.
_KINDS_BY_IMPORTANCE = ("output", "counts", "time", "instructions", "memory", "python-calls")
_SHARES = ((0.85, "nearly all"), (0.5, "most"), (0, "the largest part"))
_PHASES = {
    Phase.IMPORT: "importing TensorFlow",
    Phase.AUTOGRAPH: "AutoGraph",
    Phase.TRACING: "tracing",
    Phase.OPTIMIZATION: "optimizing graphs",
    Phase.XLA: "XLA's compiler",
    Phase.RUNNING: "running graphs",
    Phase.OTHER: "outside graphs",
}


class CaseLine(NamedTuple):
    """One case's verdict, with its most important change in words."""

    case: str
    verdict: ChangeVerdict
    words: str  # These follow the case's name in a sentence.
    magnitude: float  # The logarithm of the largest factor in the words.


def case_lines(cases: Sequence[CaseVerdict], changes: Sequence[Change], policy: Policy) -> list[CaseLine]:
    """Return one line for each case, the worst verdict and the largest change first.

    A case has a verdict for each size and workload, and its line shows the worst of them.
    """
    lines = []
    for name in dict.fromkeys(case.case for case in cases):
        verdict = worst_verdict([case.verdict for case in cases if case.case == name])
        lines.append(_case_line(name, verdict, [row for row in changes if row.case == name], policy))
    return sorted(lines, key=lambda line: (WORST_FIRST.index(line.verdict), -line.magnitude))


def headline(cases: Sequence[CaseVerdict], changes: Sequence[Change], policy: Policy) -> str:
    """Return the sentence that opens a comparison. It names the largest regression, if there is one."""
    lines, threshold = case_lines(cases, changes, policy), policy.threshold

    def having(*verdicts: ChangeVerdict) -> list[CaseLine]:
        return [line for line in lines if line.verdict in verdicts]

    def share(chosen: list[CaseLine]) -> str:
        return f" in {len(chosen)} of {len(lines)} cases" if len(lines) > 1 else ""

    if worse := having("regression", "missing"):
        return f"Worse{share(worse)}: {worse[0].case} {worse[0].words}."
    if unsettled := having("inconclusive"):
        open_rows = (row for row in changes if row.is_open)
        neediest = max(open_rows, key=lambda row: (row.samples_needed or 0, row.factor))
        return f"No regression was shown, but one can't be ruled out{share(unsettled)}: {neediest.reason}."
    if better := having("improvement"):
        return f"No regression, and better{share(better)}: {better[0].case} {better[0].words}."
    if not having("unchanged", "not worse"):
        return f"Nothing was compared: {next((row.reason for row in changes), 'there are no results')}."
    if all(case.time == "unchanged" for case in cases):
        return f"No regression: counts are the same, and times within {text.percent(threshold)}."
    if all(case.time in ("unchanged", "not worse") for case in cases):
        return (
            f"No regression: counts are the same, and no time is more than {text.percent(threshold)} worse."
        )
    if all(case.instructions == "unchanged" for case in cases):
        within = text.percent(instructions_threshold(threshold))
        return f"No regression: counts are the same, and instructions within {within}. Time wasn't judged."
    return "No regression in what both sides measured, but some times weren't compared."


def amount(change: Change) -> str:
    """Return a row's change with its interval: in bytes for memory, and otherwise as a ratio."""
    if change.extra_bytes:
        low, estimate, high = (f"{round(value / 1e6):+,}" for value in change.extra_bytes)
        return f"{estimate} MB ({low} to {high})"
    if change.ratio is None:
        return ""
    bounds = f"{change.ratio.low:.2f} to {change.ratio.high:.2f}"
    return f"{change.ratio.estimate:.2f}× ({'too noisy to bound' if _is_unbounded(change.ratio) else bounds})"


def ruled_out(change: Change) -> str:
    """Say what the interval of an open row rules out, or why the row has no interval."""
    if change.ratio is None:
        return change.reason
    if change.extra_bytes:
        return f"at worst {text.figure(Metric.MEMORY, change.extra_bytes.high)} more"
    return (
        "rules out nothing" if change.ratio.high > WIDEST_BOUND else f"at worst {_longer(change.ratio.high)}"
    )


def figures(change: Change) -> list[str]:
    """Return a row's figures before and after. A side that has none gives an empty string."""
    return [
        "" if value is None else text.figure(change.metric, value) for value in (change.before, change.after)
    ]


def _case_line(case: str, verdict: ChangeVerdict, own: list[Change], policy: Policy) -> CaseLine:
    is_open = verdict == "inconclusive"
    rows = [row for row in own if (row.is_open if is_open else row.decides and row.verdict == verdict)]
    if verdict in ("unchanged", "not worse", "not compared"):
        return CaseLine(case, verdict, "", 0)
    if broken := next((row for row in rows if not row.has_both_figures), None):
        return CaseLine(case, verdict, f"({broken.variant}: {broken.reason})", math.inf)
    # The line must name a change that fails the comparison, if the case has one.
    rows = [row for row in rows if policy.fails_on(row.metric)] or rows

    def where(row: Change) -> str:
        variant = f" in {row.variant}" if len({other.variant for other in own}) > 1 else ""
        has_real = any(other.workload == "real" for other in (row, *rows))
        return variant + (f" on the {row.workload} workload" if has_real else "")

    def clause(shown: list[Change]) -> str:
        return f"{' and '.join(map(_phrase, shown))}{where(shown[0])}{_cause(shown[-1])}"

    if is_open:
        worst = max(rows, key=lambda row: row.factor)
        moved = f"{worst.metric.heading}{where(worst)}: {' → '.join(figures(worst))}"
        words = ", ".join(filter(None, [moved, amount(worst), ruled_out(worst)]))
        if gains := [row for row in own if row.decides and row.verdict == "improvement"]:
            words += f"; but it {clause(_most_important_rows(gains))}"
        return CaseLine(case, verdict, words, _magnitude(worst))
    groups = [_most_important_rows(rows)]
    # Also name the largest cost if the main change is a count, or if that cost is memory.
    costs = [row for row in rows if row.metric in (*SAMPLED, *INSTRUCTIONS)]
    largest = max(costs, key=_magnitude, default=groups[0][0])
    if largest not in groups[0] and (groups[0][0].metric in COUNTS or largest.metric == Metric.MEMORY):
        groups.append([largest])
    groups.sort(key=lambda group: -max(map(_magnitude, group)))
    words = "; it also ".join(map(clause, groups))
    return CaseLine(case, verdict, words, max(map(_magnitude, groups[0])))


def _most_important_rows(rows: list[Change]) -> list[Change]:
    """Return the largest change of the most important kind. A count comes with its variant's cost."""
    by_kind = ([row for row in rows if row.metric in KINDS[kind]] for kind in _KINDS_BY_IMPORTANCE)
    largest = max(next(filter(None, by_kind)), key=_magnitude)
    if largest.metric not in COUNTS:
        return [largest]
    same_variant = [row for row in rows if (row.key, row.variant) == (largest.key, largest.variant)]
    costs = (row for metric in PHASED for row in same_variant if row.metric == metric)
    return [largest, *islice(costs, 1)]


def _magnitude(change: Change) -> float:
    return math.inf if change.metric == Metric.CORRECT else abs(math.log(max(change.factor, 1e-9)))


def _phrase(change: Change) -> str:
    before, after = figures(change)
    once_warm = " once warm" if change.metric in (Metric.STEADY, Metric.STEADY_INSTRUCTIONS) else ""
    match change.metric:
        case Metric.CORRECT:
            return f"now gives the {after} output"
        case Metric.COLD | Metric.STEADY if change.reason == BY_CPU_TIME:
            return f"uses {change.factor - 1:.0%} more CPU time{once_warm}"
        case Metric.COLD | Metric.STEADY:
            return f"takes {_longer(change.factor)}{once_warm}"
        case Metric.INSTRUCTIONS | Metric.STEADY_INSTRUCTIONS:
            return f"runs {more_or_fewer(change.factor)} instructions{once_warm}"
        case Metric.MEMORY:
            extra = (change.after or 0) - (change.before or 0)
            return f"takes {text.figure(Metric.MEMORY, abs(extra))} {'more' if extra > 0 else 'less'} memory"
    noun = "traces" if change.metric == Metric.TRACES else change.metric.heading
    return f"goes from {before} to {after} {noun}"


def _cause(change: Change) -> str:
    if not (phase := change.main_phase):
        return ""
    # Phases that moved the other way would make the share exceed the whole.
    alike = (added for added in change.phases.values() if added * change.phases[phase] > 0)
    share = change.phases[phase] / sum(alike)
    part = next(words for least, words in _SHARES if share >= least)
    return f", and {part} of that is {_PHASES[phase]}"


def more_or_fewer(factor: float) -> str:
    """Put a ratio of counts in words that go before a plural, such as "12% more" or "2.3× as many"."""
    if factor >= 2:
        return f"{text.ratio(factor)} as many"
    share = abs(factor - 1)
    return f"{share:.{0 if share >= 0.1 else 1}%} {'more' if factor > 1 else 'fewer'}"


def _is_unbounded(ratio: Interval) -> bool:
    return ratio.low < 1 / WIDEST_BOUND and ratio.high > WIDEST_BOUND


def _longer(factor: float) -> str:
    if factor >= 2:
        return f"{text.ratio(factor)} as long"
    return f"{factor - 1:.0%} longer" if factor > 1 else f"{1 - factor:.0%} less time"
