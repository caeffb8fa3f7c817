"""What `fix` found and did, as text and as JSON."""

import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.explain.render import counted, labelled, printable, title
from tf_retracing.fix.patches import base_folder, unified_diff
from tf_retracing.fix.same_values import TOLERANCES
from tf_retracing.fix.search import Attempt, Outcome, Verdict
from tf_retracing.fix.trial import Sources, Trial

JSON_FORMAT = 1


@dataclass(frozen=True)
class Summary:
    first: Trial
    outcomes: list[Outcome]
    originals: Sources
    runs: int

    @property
    def cures(self) -> list[Attempt]:
        return [outcome.cure for outcome in self.outcomes if outcome.cure]

    @property
    def last(self) -> Trial:
        return self.cures[-1].after if self.cures else self.first

    @property
    def diff(self) -> bytes:
        return unified_diff(self.originals, self.last.sources)

    def to_dict(self, *, applied: bool) -> dict[str, Any]:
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
        if self.cures:
            blocks.append(textwrap.fill(self._scope(), 100))
        if (folder := base_folder(self.last.sources)) != Path.cwd():
            blocks.append(f"The diff's paths start from {printable(str(folder))}.")
        return "\n\n".join(blocks)

    def _headline(self) -> str:
        if not self.outcomes:
            part = " in the calls before the cut" * self.first.is_cut
            return f"tf-retracing: no finding{part}, so there is nothing to fix."
        return f"tf-retracing: {len(self.cures)} of {counted(len(self.outcomes), 'finding')} cured."

    def _scope(self) -> str:
        covered = (
            "only the calls before the cut" if self.first.is_cut else "the inputs of this run, and no others"
        )
        tolerance = f"one part in {1 / TOLERANCES['float32']:,.0f}"
        return (
            "Verified means that the program ended the same way, and that its results, variables and "
            f"output matched, to {tolerance} for a result in float32. That covers {covered}."
        )

    def _rows(self, outcome: Outcome) -> list[tuple[str, str, bool]]:
        rows = [("Tried", f"{each.description}. {_objection(each)}", False) for each in outcome.others]
        if outcome.cure:
            gain = _gain(outcome.cure.before, outcome.cure.after)
            return [*rows, ("Edit", f"{outcome.cure.description}. Verified.", False), ("Gain", gain, False)]
        if chosen := outcome.chosen:
            rows.append(("Edit", f"{chosen.description}. Not verified, and left out. {chosen.reason}", False))
            lines = self._own_diff(chosen).replace("\r\n", "\n").expandtabs(4).removesuffix("\n").split("\n")
            return rows + [("", line, True) for line in lines]
        advice, _, code = outcome.finding.fix.partition("\n")
        return [
            *rows,
            ("No edit", outcome.why_no_edit or "", False),
            ("Advice", advice, False),
            ("", code, True),
        ]

    def _own_diff(self, attempt: Attempt) -> str:
        return unified_diff({**self.originals, **attempt.before.sources}, attempt.after.sources).decode(
            errors="replace"
        )

    def _outcome_data(self, outcome: Outcome) -> dict[str, Any]:
        finding = outcome.finding
        return {
            **{
                name: getattr(finding, name)
                for name in ("function", "cause", "argument", "file", "line", "fix")
            },
            "edit": self._attempt_data(outcome.chosen) if outcome.chosen else None,
            "why_no_edit": outcome.why_no_edit,
            "also_tried": [self._attempt_data(each) for each in outcome.others],
        }

    def _attempt_data(self, attempt: Attempt) -> dict[str, Any]:
        return {
            "description": attempt.description,
            "verdict": attempt.verdict.value,
            "reason": attempt.reason or None,
            "diff": self._own_diff(attempt),
            "before": _figures(attempt.before),
            "after": _figures(attempt.after),
        }


def _objection(attempt: Attempt) -> str:
    if attempt.verdict is Verdict.VERIFIED:
        return f"Also verified, at {attempt.after.seconds:.2f} s."
    return f"{'Rejected' if attempt.verdict is Verdict.REJECTED else 'Not verified'}. {attempt.reason}"


def _figures(trial: Trial) -> dict[str, float]:
    return {name: getattr(trial, name) for name in ("traces", "xla_compiles", "seconds", "peak_bytes")}


def _gain(before: Trial, after: Trial) -> str:
    compiles = (
        [f"{before.xla_compiles} → {after.xla_compiles} XLA compilations"] if before.xla_compiles else []
    )
    return ", ".join(
        [
            f"{before.traces} → {after.traces} traces",
            *compiles,
            f"{before.seconds:.2f} → {after.seconds:.2f} s",
            f"{before.peak_bytes / 1e6:,.0f} → {after.peak_bytes / 1e6:,.0f} MB",
        ]
    )
