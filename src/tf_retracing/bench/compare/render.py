"""Prints a comparison as a table, as Markdown or as JSON."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

from tf_retracing.bench import text
from tf_retracing.bench.compare.change import BY_CPU_TIME, Change
from tf_retracing.bench.compare.headline import amount, case_lines, figures, headline, ruled_out
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.compare.judge import compare
from tf_retracing.bench.compare.overview import CaseVerdict, case_verdicts, changes_of
from tf_retracing.bench.compare.policy import ChangeVerdict, Policy
from tf_retracing.bench.compare.sides import SideResults
from tf_retracing.bench.metrics import COUNTS, INSTRUCTIONS, Metric, Timing, Unit

# A formatter takes the rows, and the number of leading columns that hold text.
TableFormatter = Callable[[Sequence[Sequence[str]], int], str]
ORDER = get_args(ChangeVerdict)
_AMOUNT = {"regression": "more", "improvement": "less", "unchanged": "same"}
_TIME = {"regression": "slower", "improvement": "faster", "unchanged": "same"}
_COUNTS = {"regression": "worse", "improvement": "better", "unchanged": "same"}


@dataclass(frozen=True)
class Comparison:
    """Two sides' results, with the verdict on every row and every case."""

    names: tuple[str, str]
    sides: tuple[SideResults, SideResults]
    policy: Policy
    changes: list[Change]
    cases: list[CaseVerdict]
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        names: tuple[str, str],
        sides: tuple[SideResults, SideResults],
        policy: Policy,
        notes: Sequence[str] = (),
    ) -> "Comparison":
        """Compare two sides, given as before and after."""
        changes = compare(*sides, policy)
        return cls(names, sides, policy, changes, case_verdicts(changes), notes)

    @property
    def headline(self) -> str:
        """Return the sentence that sums the comparison up."""
        return headline(self.cases, self.changes, self.policy)

    @property
    def passes(self) -> bool:
        """Return whether the exit status is 0. A failed or missing variant fails under any policy."""
        worse = (row for row in self.changes if row.decides and row.verdict in ("regression", "missing"))
        was_compared = any(change.verdict != "new" for change in self.changes)
        failures = [row for row in worse if row.after is None or self.policy.fails_on(row.metric)]
        if self.policy.fails_if_inconclusive:
            was_compared = self.has_compared_a_named_kind
            open_rows = (row for row in self.changes if row.is_open)
            # A skipped variant has one row, for a count, and that row stands for all of its metrics.
            failures += [row for row in open_rows if self.policy.fails_on(row.metric) or row.metric in COUNTS]
        return was_compared and not failures

    @property
    def has_compared_a_named_kind(self) -> bool:
        """Return whether any figure of the kinds that `--fail-on` names was compared."""
        return any(row.is_judged and row.decides and self.policy.fails_on(row.metric) for row in self.changes)


def as_json(comparison: Comparison) -> str:
    """Return the comparison as the JSON that docs/ci.md describes."""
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
    """Return the first sentence and a line for each case that changed, or with `everything` every figure."""
    table, changes = text.markdown if markdown else text.aligned, comparison.changes
    sides = (
        f"{name}: {_origin_text(side)}" for name, side in zip(comparison.names, comparison.sides, strict=True)
    )
    parts = [comparison.headline, ("### " if markdown else "") + " → ".join(comparison.names)]
    parts += _every_figure(comparison, table) if everything else _changed_cases(comparison, table)
    notes = [*sides, *_cautions(comparison)]
    slower = (
        row for row in changes if row.decides and (row.metric, row.verdict) == (Metric.COLD, "regression")
    )
    if any(row.is_judged and not row.phases for row in slower):
        notes.append("Some results were stored without phases, so they can't show where the time went.")
    notes += _about_instructions(comparison)
    if needed := max((row.samples_needed or 0 for row in changes if row.is_open), default=0):
        notes.append(
            f"About {needed} samples would settle more of these. Pass --samples to `run --compare-to`."
        )
    if not everything:
        notes.append("--all lists every figure.")
    return "\n\n".join([*parts, "\n".join(f"- {note}" if markdown else note for note in notes)])


def _about_instructions(comparison: Comparison) -> Iterator[str]:
    """Yield what a verdict that rests on instructions leaves out."""
    changes, (before, after) = comparison.changes, comparison.sides
    counted = {(row.key, row.variant) for row in changes if row.metric in INSTRUCTIONS and row.is_judged}
    if not counted:
        return
    pairs = [(before[key], after[key]) for key, _ in counted]
    are_paired = any(old.shares_a_run_with(new) for old, new in pairs)
    advice = "" if are_paired else " `run --compare-to` measures time."
    yield f"Instructions are not time: they miss waiting and cache misses.{advice}"
    if any(old.differs_in(fact, new) for old, new in pairs for fact in ("cpu", "cpu_model", "onednn")):
        yield "The sides differ in their CPU or in oneDNN, so TensorFlow may have chosen other kernels."
    variants = {(row.key, row.variant) for row in changes if row.is_judged}
    if variants - counted:
        yield f"Instructions were compared for {len(counted)} of {len(variants)} variants."


def _changed_cases(comparison: Comparison, table: TableFormatter) -> Iterator[str]:
    lines = case_lines(comparison.cases, comparison.changes, comparison.policy)
    if rows := [[line.verdict, line.case, line.words] for line in lines if line.words]:
        yield table([["Verdict", "Case", "Change"], *rows], 3)
    rest = []
    for verdict in ("not worse", "unchanged", "not compared"):
        if names := [line.case for line in lines if line.verdict == verdict]:
            rest.append(f"{verdict.capitalize()}: {', '.join(names)}.")
    if rest:
        yield " ".join(rest)


def _every_figure(comparison: Comparison, table: TableFormatter) -> Iterator[str]:
    changes = sorted(comparison.changes, key=lambda row: (not row.decides, ORDER.index(row.verdict)))
    overview = [["Case", "Verdict", "Counts", "Python work", "Time", "Memory", "Instructions"]]
    yield table([*overview, *(_case_row(case, changes) for case in comparison.cases)], 7)
    counts = Counter(row.verdict for row in changes if row.decides)
    shown = (verdict for verdict in ORDER if counts[verdict] or verdict == "regression")
    yield ", ".join(f"{verdict}: {counts[verdict]}" for verdict in shown).capitalize()
    headings = ["Verdict", "Case", "Variant", "Metric", "Before", "After", "Change (interval)", "Note"]
    yield table([headings, *map(_row, changes)], 4)
    if not all(row.decides for row in changes):
        yield (
            "Rows in brackets don't affect any verdict. They are Python calls, a baseline's costs, "
            "instructions of a pass that is shown to be no slower, and unpaired times beside instructions."
        )
    reasons = Counter(row.reason for row in changes if row.is_open and not row.samples_needed)
    for reason, count in reasons.items():
        yield f"{count} figure{'s are' if count > 1 else ' is'} unsettled: {reason}."


def _plain(record: Change | CaseVerdict) -> dict[str, Any]:
    return {
        name: value._asdict() if isinstance(value, Interval) else value
        for name, value in asdict(record).items()
    }


def _origin(side: SideResults) -> dict[str, list[Any]]:
    """Return the versions, commits, machines and numbers of samples among a side's results."""
    results = side.values()
    found: dict[str, set[Any]] = {
        "tensorflow": {result.tensorflow for result in results},
        "keras": {result.runtime.get("keras") for result in results},
        "commits": {result.commit for result in results},
        "machines": {result.machine for result in results},
        "samples": {result.sample_count for result in results},
    }
    return {name: sorted(filter(None, values)) for name, values in found.items()}


def _origin_text(side: SideResults) -> str:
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
    if comparison.policy.fails_if_inconclusive and not comparison.has_compared_a_named_kind:
        cautions.append("Nothing that --fail-on names was compared, so a regression can't be ruled out.")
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
    if any(old.differs_in("python", new) for old, new in pairs):
        cautions.append("The sides differ in their version of Python, so a change may come from that.")
    if not all(old.fingerprint and new.fingerprint for old, new in pairs):
        cautions.append(
            "One side doesn't say which version of a case's code it ran, and that may have changed."
        )
    return cautions


def _named(record: Change | CaseVerdict) -> str:
    return f"{record.case} ({'real, ' if record.workload == 'real' else ''}{record.size})"


def _case_row(case: CaseVerdict, changes: list[Change]) -> list[str]:
    def with_ratio(word: str, ratio: float | None) -> str:
        return f"{word}, {ratio:.2f}×" if ratio else word

    work = with_ratio(_AMOUNT.get(case.python_work, case.python_work), case.python_calls_ratio)
    calls = (row for row in changes_of(case.key, changes) if row.metric == Metric.PYTHON_CALLS)
    if (more := sum(row.verdict == "regression" for row in calls)) and case.python_work != "regression":
        work += f"; more in {more}"  # One variant can do more although the case as a whole doesn't.
    time = case.time_ratio.estimate if case.time_ratio and case.time != "inconclusive" else None
    return [
        _named(case),
        case.verdict,
        _COUNTS.get(case.counts, case.counts),
        work,
        with_ratio(_TIME.get(case.time, case.time), time),
        _AMOUNT.get(case.memory, case.memory),
        _AMOUNT.get(case.instructions, case.instructions),
    ]


def _row(change: Change) -> list[str]:
    verdict = f"{change.verdict}: {change.reason}" if "" in figures(change) else change.verdict
    if not change.decides:
        words = _TIME if change.metric.unit is Unit.SECONDS else _AMOUNT
        verdict = f"({words.get(verdict, verdict)})"
    size, note = amount(change), change.reason if change.reason == BY_CPU_TIME else ""
    if change.verdict in ("inconclusive", "not compared") and change.has_both_figures:
        note = ruled_out(change)
    if change.metric in INSTRUCTIONS and change.before and change.after:
        size = f"{change.factor - 1:+.1%}"
    return [verdict, _named(change), change.variant, change.metric.heading, *figures(change), size, note]
