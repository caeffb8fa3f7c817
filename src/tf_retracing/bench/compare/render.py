"""Prints a comparison as a table, as Markdown or as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

from tf_retracing.bench import text
from tf_retracing.bench.compare.headline import headline
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import Change, Verdict, compare
from tf_retracing.bench.compare.overview import CaseVerdict, case_verdicts, changes_of
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.compare.samples import MEMORY_OFFSET
from tf_retracing.bench.compare.sides import Side
from tf_retracing.bench.metrics import Metric, Timing, Unit

ORDER = get_args(Verdict)
ALWAYS_LISTED = ("regression", "missing", "improvement", "new")
SUSPICIOUS = 1.5  # An inconclusive time that is so many times as long is always listed.
WIDEST_BOUND = 10  # An interval that reaches past this factor both ways says nothing.
_AMOUNT = {"regression": "more", "improvement": "less", "unchanged": "same"}
_TIME = {"regression": "slower", "improvement": "faster", "unchanged": "same"}
_COUNTS = {"regression": "worse", "improvement": "better", "unchanged": "same"}


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    sides: tuple[Side, Side]
    policy: Policy
    changes: list[Change]
    cases: list[CaseVerdict]
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, names: tuple[str, str], sides: tuple[Side, Side], policy: Policy, notes: Sequence[str] = ()
    ) -> "Comparison":
        changes = compare(*sides, policy)
        return cls(names, sides, policy, changes, case_verdicts(changes), notes)

    @property
    def headline(self) -> str:
        return headline(self.cases, self.changes, self.policy.threshold)

    @property
    def passes(self) -> bool:
        """A variant that fails or is missing can't be judged on anything, so it never passes."""
        worse = (each for each in self.changes if each.decides and each.verdict in ("regression", "missing"))
        was_compared = any(change.verdict != "new" for change in self.changes)
        return was_compared and not any(
            each.after is None or self.policy.fails_on(each.metric) for each in worse
        )


def as_json(comparison: Comparison) -> str:
    before, after = comparison.names
    document = {
        "format": 1,
        "summary": comparison.headline,
        "before": before,
        "after": after,
        "threshold": comparison.policy.threshold,
        "notes": _cautions(comparison),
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
    counts = Counter(change.verdict for change in changes if change.decides)
    summary = ", ".join(f"{each}: {counts[each]}" for each in ORDER if counts[each] or each == "regression")
    parts = [
        comparison.headline,
        ("### " if markdown else "") + " → ".join(comparison.names),
        table(overview, left=6),
        "\n".join(f"- {side}" if markdown else side for side in sides),
        *_cautions(comparison),
        summary.capitalize(),
    ]
    listed = [change for change in changes if everything or _is_worth_listing(change)]
    if listed:
        listed.sort(key=lambda change: (not change.decides, ORDER.index(change.verdict)))
        headings = ["Verdict", "Case", "Variant", "Metric", "Before", "After", "Ratio (interval)"]
        parts.append(table([headings, *map(_row, listed)], left=4))
    if not all(change.decides for change in listed):
        parts.append("Rows in brackets decide nothing: they are Python calls, or a baseline's costs.")
    if any(change.metric == Metric.MEMORY and change.ratio for change in listed):
        offset = text.figure(Metric.MEMORY, MEMORY_OFFSET)
        parts.append(f"Memory ratios add {offset} to both sides, since growth can be near zero.")
    reasons = Counter(change.reason for change in changes if change.is_open and not change.samples_needed)
    parts += [f"{count} figure{'s' if count > 1 else ''}: {reason}." for reason, count in reasons.items()]
    if needed := max((change.samples_needed or 0 for change in changes if change.is_open), default=0):
        parts.append(f"About {needed} samples would settle the rest. `run --compare-to` takes --samples.")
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
    if len(origin["samples"]) > 1:
        origin["samples"] = [f"{origin['samples'][0]} to {origin['samples'][-1]}"]
    return ", ".join(
        f"{label} {' and '.join(map(str, origin[key]))}" for key, label in labels.items() if origin[key]
    )


def _cautions(comparison: Comparison) -> list[str]:
    before, after = comparison.sides
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    cautions = list(comparison.notes)
    timings = {result.runtime.get("timing") for pair in pairs for result in pair}
    if Timing.WHOLE_MACHINE in timings:
        cautions.append(
            "Times on the whole machine are taken in turn, so the answer is rougher than in pairs."
        )
    elif Timing.IN_TURN in timings:
        cautions.append(
            "This system can't hold a process to a core, so the sides took turns, which is rougher."
        )
    if any(old.tensorflow != new.tensorflow and old.commit != new.commit for old, new in pairs):
        cautions.append(
            "The sides differ in commit as well as in TensorFlow, so a change may come from either."
        )
    if not all(old.fingerprint and new.fingerprint for old, new in pairs):
        cautions.append(
            "One side doesn't say which version of a case's code it ran, and that may have changed."
        )
    return cautions


def _is_worth_listing(change: Change) -> bool:
    if change.verdict in ALWAYS_LISTED or (change.is_open and change.samples_needed):
        return True
    if change.verdict != "inconclusive" or change.metric.unit is not Unit.SECONDS:
        return False
    return bool(change.before and change.after and change.after >= SUSPICIOUS * change.before)


def _named(record: Change | CaseVerdict) -> str:
    return f"{record.case} ({'real, ' if record.workload == 'real' else ''}{record.size})"


def _case_row(case: CaseVerdict, changes: list[Change]) -> list[str]:
    def with_ratio(word: str, ratio: float | None) -> str:
        return f"{word}, {ratio:.2f}×" if ratio else word

    work = with_ratio(_AMOUNT.get(case.python_work, case.python_work), case.python_calls_ratio)
    calls = (each for each in changes_of(case.key, changes) if each.metric == Metric.PYTHON_CALLS)
    if (more := sum(each.verdict == "regression" for each in calls)) and case.python_work != "regression":
        work += f"; more in {more}"  # One variant can do more although the case as a whole doesn't.
    time = case.time_ratio.estimate if case.time_ratio and case.time != "inconclusive" else None
    return [
        _named(case),
        case.verdict,
        _COUNTS.get(case.counts, case.counts),
        work,
        with_ratio(_TIME.get(case.time, case.time), time),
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
    if not change.decides:
        words = _TIME if change.metric.unit is Unit.SECONDS else _AMOUNT
        verdict = f"({words.get(verdict, verdict)})"
    ratio = _interval(change.ratio) if change.ratio else ""
    return [verdict, _named(change), change.variant, change.metric.heading, *figures, ratio]
