"""The sentence that opens a comparison."""

from collections.abc import Sequence

from tf_retracing.bench import text
from tf_retracing.bench.compare.judge import Change
from tf_retracing.bench.compare.overview import CaseVerdict, changes_of
from tf_retracing.bench.compare.policy import KINDS
from tf_retracing.bench.metrics import Metric

MOST_NAMED = 4  # Cases, for each verdict.
_TELLING_FIRST = ("output", "counts", "time", "memory", "python-calls")


def headline(cases: Sequence[CaseVerdict], changes: Sequence[Change], threshold: float) -> str:
    def having(*verdicts: str) -> list[CaseVerdict]:
        return _once_each([case for case in cases if case.verdict in verdicts])

    def described(chosen: list[CaseVerdict]) -> str:
        parts = [_described(case, changes) for case in chosen[:MOST_NAMED]]
        if len(chosen) > MOST_NAMED:
            parts.append(f"and {len(chosen) - MOST_NAMED} more")
        return "; ".join(parts)

    def share(chosen: list[CaseVerdict]) -> str:
        total = len(_once_each(cases))
        return f" in {len(chosen)} of {total} cases" if total > 1 else ""

    if worse := having("regression", "missing"):
        return f"Worse{share(worse)}: {described(worse)}."
    if unsettled := having("inconclusive"):
        return f"No regression was shown, but one can't be ruled out{share(unsettled)}: {_remedy(changes)}."
    if better := having("improvement"):
        return f"No regression, and better{share(better)}: {described(better)}."
    if not (same := having("unchanged")):
        return f"Nothing was compared: {next((each.reason for each in changes), 'there are no results')}."
    if all(case.time == "unchanged" for case in same):
        return f"No regression: counts are the same, and times within {text.percent(threshold)}."
    return "No regression in what both sides measured, which leaves out some times."


def _once_each(cases: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    """A case has a verdict for each size and workload. The first speaks for it."""
    firsts: dict[str, CaseVerdict] = {}
    for case in cases:
        firsts.setdefault(case.case, case)
    return list(firsts.values())


def _remedy(changes: Sequence[Change]) -> str:
    open_rows = [each for each in changes if each.is_open]
    return max(open_rows, key=lambda each: each.samples_needed or 0).reason


def _described(case: CaseVerdict, changes: Sequence[Change]) -> str:
    """By its largest change of the most telling kind. A count comes with the time that it cost."""
    rows = [each for each in changes_of(case.key, changes) if each.decides and each.verdict == case.verdict]
    if broken := next((each for each in rows if None in (each.before, each.after)), None):
        return f"{case.case} ({broken.variant}: {broken.reason})"
    by_kind = ([each for each in rows if each.metric in KINDS[kind]] for kind in _TELLING_FIRST)
    alike = next(filter(None, by_kind))
    telling = [max(alike, key=lambda each: max(each.factor, 1 / each.factor))]
    if telling[0].ratio is None:
        telling += [each for each in rows if (each.variant, each.metric) == (telling[0].variant, Metric.COLD)]
    variants = {each.variant for each in changes_of(case.key, changes)}
    where = f" in {telling[0].variant}" if len(variants) > 1 else ""
    return f"{case.case} {' and '.join(map(_phrase, telling))}{where}"


def _phrase(change: Change) -> str:
    before, after = (text.figure(change.metric, value or 0) for value in (change.before, change.after))
    match change.metric:
        case Metric.CORRECT:
            return f"now gives the {after} output"
        case Metric.COLD:
            return f"takes {_longer(change.factor)}"
        case Metric.STEADY:
            return f"takes {_longer(change.factor)} once warm"
        case Metric.MEMORY:
            return f"grows by {after} instead of {before}"
    nouns = {
        Metric.TRACES: "traces",
        Metric.XLA_COMPILES: "XLA compiles",
        Metric.PYTHON_CALLS: "Python calls",
    }
    return f"goes from {before} to {after} {nouns[change.metric]}"


def _longer(factor: float) -> str:
    if factor >= 2:
        return f"{text.ratio(factor)} as long"
    return f"{factor - 1:.0%} longer" if factor > 1 else f"{1 - factor:.0%} less time"
