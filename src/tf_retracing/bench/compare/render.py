"""Prints a comparison as a table, as Markdown or as JSON."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, get_args

from tf_retracing.bench import text
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import MEMORY_OFFSET, Change, Verdict, compare
from tf_retracing.bench.compare.overview import CaseVerdict, case_verdicts
from tf_retracing.bench.compare.sides import Side
from tf_retracing.bench.metrics import Metric, Unit

ORDER = get_args(Verdict)
ALWAYS_LISTED = ("regression", "missing", "improvement", "new")
SUSPICIOUS = 1.5  # An inconclusive time that is so many times as long is listed too.
WIDEST_BOUND = 10  # An interval that reaches past this factor both ways says nothing.
_AMOUNT = {"regression": "more", "improvement": "less", "unchanged": "same"}
_TIME = {"regression": "slower", "improvement": "faster", "unchanged": "same"}
_COUNTS = {"regression": "worse", "improvement": "better", "unchanged": "same"}


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    sides: tuple[Side, Side]
    changes: list[Change]
    cases: list[CaseVerdict]

    @classmethod
    def of(cls, names: tuple[str, str], sides: tuple[Side, Side]) -> "Comparison":
        changes = compare(*sides)
        return cls(names, sides, changes, case_verdicts(*sides, changes))

    @property
    def passes(self) -> bool:
        was_compared = any(change.verdict != "new" for change in self.changes)
        return was_compared and not any(case.verdict in ("regression", "missing") for case in self.cases)


def as_json(comparison: Comparison) -> str:
    before, after = comparison.names
    document = {
        "format": 1,
        "before": before,
        "after": after,
        "sides": dict(zip(("before", "after"), map(_origin, comparison.sides), strict=True)),
        "cases": list(map(_plain, comparison.cases)),
        "changes": list(map(_plain, comparison.changes)),
    }
    return json.dumps(document, indent=2)


def as_text(comparison: Comparison, *, markdown: bool, everything: bool) -> str:
    table, changes = text.markdown if markdown else text.aligned, comparison.changes
    sides = (
        f"{name}: {_origin_text(side)}" for name, side in zip(comparison.names, comparison.sides, strict=True)
    )
    overview = [["Case", "Verdict", "Counts", "Python work", "Time", "Memory"]]
    overview += [_case_row(case, changes) for case in comparison.cases]
    counts = Counter(change.verdict for change in changes)
    summary = ", ".join(f"{each}: {counts[each]}" for each in ORDER if counts[each] or each == "regression")
    parts = [
        "### " * markdown + " → ".join(comparison.names),
        table(overview, left=6),
        "\n".join("- " * markdown + side for side in sides),
        *_cautions(comparison),
        summary.capitalize(),
    ]
    listed = [each for each in changes if everything or each.verdict in ALWAYS_LISTED or _is_suspicious(each)]
    if listed:
        listed.sort(key=lambda change: ORDER.index(change.verdict))
        headings = ["Verdict", "Case", "Variant", "Metric", "Before", "After", "Ratio (interval)"]
        parts.append(table([headings, *map(_row, listed)], left=4))
    if any(change.metric == Metric.MEMORY and change.ratio for change in listed):
        offset = text.figure(Metric.MEMORY, MEMORY_OFFSET)
        parts.append(f"Memory ratios add {offset} to both sides, since growth can be near zero.")
    reasons = Counter(c.reason for c in changes if c.reason and None not in (c.before, c.after))
    parts += [f"{count} figures: {reason}." for reason, count in reasons.items()]
    return "\n\n".join(parts)


def _plain(record: Change | CaseVerdict) -> dict[str, Any]:
    return {
        name: value._asdict() if isinstance(value, Interval) else value
        for name, value in asdict(record).items()
    }


def _origin(side: Side) -> dict[str, list[Any]]:
    results = side.values()
    found: dict[str, set[Any]] = {
        "tensorflow": {result.tensorflow for result in results},
        "keras": {result.runtime.get("keras") for result in results},
        "commits": {result.commit for result in results},
        "machines": {result.machine for result in results},
        "samples": {result.sample_count for result in results},
    }
    return {name: sorted(filter(None, values)) for name, values in found.items()}


def _origin_text(side: Side) -> str:
    origin = _origin(side)
    origin["commits"] = [commit[:8] for commit in origin["commits"]]
    labels = {
        "tensorflow": "TensorFlow",
        "keras": "Keras",
        "commits": "commit",
        "machines": "on",
        "samples": "samples:",
    }
    return ", ".join(
        f"{label} {' and '.join(map(str, origin[key]))}" for key, label in labels.items() if origin[key]
    )


def _cautions(comparison: Comparison) -> list[str]:
    before, after = comparison.sides
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    cautions = []
    if any(old.tensorflow != new.tensorflow and old.commit != new.commit for old, new in pairs):
        cautions.append(
            "The sides differ in commit as well as in TensorFlow, so a change may come from either."
        )
    if not all(old.fingerprint and new.fingerprint for old, new in pairs):
        cautions.append(
            "One side doesn't say which version of a case's code it ran, and that may have changed."
        )
    return cautions


def _is_suspicious(change: Change) -> bool:
    if change.verdict != "inconclusive" or change.metric.unit is not Unit.SECONDS:
        return False
    return bool(change.before and change.after and change.after >= SUSPICIOUS * change.before)


def _named(record: Change | CaseVerdict) -> str:
    return f"{record.case} ({'real, ' * (record.workload == 'real')}{record.size})"


def _case_row(case: CaseVerdict, changes: list[Change]) -> list[str]:
    def pooled(
        words: dict[str, str], verdict: Verdict, ratio: float | None, metrics: tuple[Metric, ...]
    ) -> str:
        """One variant can be worse although the case as a whole isn't."""
        own = (each for each in changes if _named(each) == _named(case) and each.metric in metrics)
        worse = {each.variant for each in own if each.verdict == "regression"}
        but = f"; {words['regression']} in {len(worse)}" if worse and verdict != "regression" else ""
        return words.get(verdict, verdict) + (f", {ratio:.2f}×" if ratio else "") + but

    return [
        _named(case),
        case.verdict,
        _COUNTS.get(case.counts, case.counts),
        pooled(_AMOUNT, case.python_work, case.python_calls_ratio, (Metric.PYTHON_CALLS,)),
        pooled(
            _TIME,
            case.time,
            case.time_ratio.estimate if case.time_ratio else None,
            (Metric.COLD, Metric.STEADY),
        ),
        _AMOUNT.get(case.memory, case.memory),
    ]


def _interval(ratio: Interval) -> str:
    bounds = f"{ratio.low:.2f} to {ratio.high:.2f}"
    is_blank = ratio.low < 1 / WIDEST_BOUND and ratio.high > WIDEST_BOUND
    return f"{ratio.estimate:.2f}× ({'too noisy to bound' if is_blank else bounds})"


def _row(change: Change) -> list[str]:
    figures = [
        "" if value is None else text.figure(change.metric, value) for value in (change.before, change.after)
    ]
    verdict = f"{change.verdict}: {change.reason}" if "" in figures else change.verdict
    ratio = _interval(change.ratio) if change.ratio else ""
    return [verdict, _named(change), change.variant, change.metric.heading, *figures, ratio]
