"""Reports what `fix` found and did, as text and as JSON."""

import os
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.explain.render import counted, labelled, printable, title
from tf_retracing.fix.patches import base_folder, unified_diff
from tf_retracing.fix.search import Attempt, Outcome
from tf_retracing.fix.trial import Sources, Trial
from tf_retracing.fix.verify.evidence import Same
from tf_retracing.fix.verify.verdict import Verdict

JSON_FORMAT = 1
ReportRow = tuple[str, str, bool]  # A label, a text, and whether the text is code.


@dataclass(frozen=True)
class Summary:
    """The result of one `fix` command. `str()` gives the report."""

    first: Trial
    outcomes: list[Outcome]
    originals: Sources
    runs: int

    @property
    def cures(self) -> list[Attempt]:
        """Return the edits that go into the diff, in the order in which they were made."""
        return [outcome.cure for outcome in self.outcomes if outcome.cure]

    @property
    def last(self) -> Trial:
        """Return the run of the program with all of those edits."""
        return self.cures[-1].after if self.cures else self.first

    @property
    def diff(self) -> bytes:
        """Return all of those edits as one unified diff."""
        return unified_diff(self.originals, self.last.sources)

    def to_dict(self, *, applied: bool) -> dict[str, Any]:
        """Return what --json writes. `applied` is whether the edits were written to the files."""
        return {
            "format": JSON_FORMAT,
            "applied": applied,
            "runs": self.runs,
            "is_cut_short": self.first.is_cut,
            "before": _figures(self.first),
            "after": _figures(self.last),
            "files": [os.path.relpath(path) for path in sorted(self.last.sources)],
            "diff": self.diff.decode(errors="replace"),
            "findings": [self._outcome_data(outcome) for outcome in self.outcomes],
        }

    def __str__(self) -> str:
        blocks = [self._headline()]
        for number, outcome in enumerate(self.outcomes, 1):
            blocks.append(f"{number}. {printable(title(outcome.finding))}\n{labelled(self._rows(outcome))}")
        if len(self.cures) > 1:
            blocks.append(f"In all: {_gain(self.cures[0].before, self.last)}")
        blocks += [textwrap.fill(paragraph, 100) for paragraph in self._closing_words()]
        if (folder := base_folder(self.last.sources)) != Path.cwd():
            blocks.append(f"The diff's paths start from {printable(str(folder))}.")
        return "\n\n".join(blocks)

    @property
    def _withheld(self) -> list[Attempt]:
        """Return the verified edits that were left out because they are unsafe."""
        left_out = (outcome.chosen for outcome in self.outcomes if not outcome.cure)
        return [attempt for attempt in left_out if attempt and attempt.is_verified]

    def _headline(self) -> str:
        if not self.outcomes:
            part = " in the calls before the cut" if self.first.is_cut else ""
            return f"tf-retracing: no finding{part}, so there is nothing to fix."
        headline = f"tf-retracing: {len(self.cures)} of {counted(len(self.outcomes), 'finding')} cured"
        unsafe = f", and {len(self._withheld)} more with --unsafe" if self._withheld else ""
        return f"{headline}{unsafe}."

    def _closing_words(self) -> Iterator[str]:
        if self.cures or self._withheld:
            covered = "only the calls before the cut" if self.first.is_cut else "this run"
            yield (
                "Verified means that results, variables, output and files matched to within rounding, "
                f"in {covered}, apart from logs, timings and what is listed above. Safe means that fix "
                "understands all the code that the edit affects, so the results stay the same for any "
                "input on which your program works."
            )
        if self._withheld:
            yield "If an unsafe edit's assumptions hold for your program, pass --unsafe to take it."

    def _rows(self, outcome: Outcome) -> list[ReportRow]:
        rows = [("Tried", f"{other.description}. {_objection(other)}", False) for other in outcome.others]
        if chosen := outcome.chosen:
            rows.append(("Edit", f"{chosen.description}. {_standing(chosen, bool(outcome.cure))}", False))
            rows += [("Assumes", assumption, False) for assumption in chosen.assumptions]
            rows += [("Removes", output, False) for output in chosen.stops]
            if chosen.is_verified:
                rows.append(("Gain", _gain(chosen.before, chosen.after), False))
                rows.append(("Checked", _extent(chosen), False))
            if not outcome.cure:
                diff = self._own_diff(chosen).replace("\r\n", "\n").expandtabs(4).removesuffix("\n")
                rows += [("", line, True) for line in diff.split("\n")]
            return rows
        advice, _, code = outcome.finding.fix.partition("\n")
        rows.append(("No edit", outcome.why_no_edit or "", False))
        return [*rows, ("Advice", advice, False), ("", code, True)]

    def _own_diff(self, attempt: Attempt) -> str:
        """Return the diff of one edit, without the edits that were taken before it."""
        before = {**self.originals, **attempt.before.sources}
        return unified_diff(before, attempt.after.sources).decode(errors="replace")

    def _outcome_data(self, outcome: Outcome) -> dict[str, Any]:
        fields = ("function", "cause", "argument", "file", "line", "fix")
        return {
            **{name: getattr(outcome.finding, name) for name in fields},
            "edit": self._attempt_data(outcome.chosen) if outcome.chosen else None,
            "why_no_edit": outcome.why_no_edit,
            "also_tried": [self._attempt_data(attempt) for attempt in outcome.others],
        }

    def _attempt_data(self, attempt: Attempt) -> dict[str, Any]:
        return {
            "description": attempt.description,
            "verdict": attempt.ruling.verdict.value,
            "reason": attempt.ruling.reason or None,
            "assumptions": list(attempt.assumptions),
            "stops": list(attempt.stops),
            "diff": self._own_diff(attempt),
            "before": _figures(attempt.before),
            "after": _figures(attempt.after),
        }


def _standing(attempt: Attempt, is_taken: bool) -> str:
    """Say whether the chosen edit is verified, safe and taken."""
    if not attempt.is_verified:
        return f"Not verified, and left out. {attempt.ruling.reason}"
    if not attempt.assumptions:
        return "Verified, and safe."
    return "Verified, but unsafe." if is_taken else "Verified, but unsafe, and left out."


def _objection(attempt: Attempt) -> str:
    """Say why an edit wasn't the one chosen."""
    if attempt.is_verified:
        unsafe = ", but unsafe" if attempt.assumptions else ""
        return f"Also verified{unsafe}, at {attempt.after.seconds:.2f} s."
    is_rejected = attempt.ruling.verdict is Verdict.REJECTED
    return f"{'Rejected' if is_rejected else 'Not verified'}. {attempt.ruling.reason}"


def _extent(attempt: Attempt) -> str:
    """Say how much a verified edit's trial compared, and what it left out."""
    evidence = attempt.ruling.evidence
    assert isinstance(evidence, Same)
    counts = {noun: evidence.compared[noun] for noun in ("call", "variable", "line", "file")}
    compared = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    left_out = "; ".join(f"{why} ({count})" for why, count in evidence.left_out.items() if count)
    return f"{compared}. Left out: {left_out}." if left_out else compared


def _figures(trial: Trial) -> dict[str, float]:
    return {name: getattr(trial, name) for name in ("traces", "xla_compiles", "seconds", "peak_bytes")}


def _gain(before: Trial, after: Trial) -> str:
    changes = [f"{before.traces} → {after.traces} traces"]
    if before.xla_compiles:
        changes.append(f"{before.xla_compiles} → {after.xla_compiles} XLA compilations")
    changes.append(f"{before.seconds:.2f} → {after.seconds:.2f} s")
    changes.append(f"{before.peak_bytes / 1e6:,.0f} → {after.peak_bytes / 1e6:,.0f} MB")
    return ", ".join(changes)
