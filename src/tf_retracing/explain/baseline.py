"""Compares the findings of two reports, each as `explain --json` writes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Literal

from tf_retracing.explain.builds import grouped

Document = dict[str, Any]
Trend = Literal["new", "grown", "shrunk", "gone", "unchanged"]


@dataclass(frozen=True)
class FindingChange:
    """How the findings with one function, cause, argument and file name changed between two reports."""

    verdict: Trend
    function: str
    cause: str
    argument: str | None
    file: str | None
    line: int | None
    # These two count traces and XLA compilations. A wrong answer or an error counts as one.
    before: int
    after: int

    @property
    def is_worse(self) -> bool:
        """Return whether the change should fail a run."""
        return self.verdict in ("new", "grown")

    @property
    def subject(self) -> str:
        """Return the place, function, cause and argument as one line."""
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.function} [{self.cause}]" + (f" {self.argument}" if self.argument else "")


def compare_findings(before: Document, after: Document) -> list[FindingChange]:
    """Return how each finding changed between two reports, with those that got worse first."""
    return sorted(_changes(_by_identity(before), _by_identity(after)), key=lambda change: not change.is_worse)


def _changes(old: dict[object, list[Document]], new: dict[object, list[Document]]) -> Iterator[FindingChange]:
    for identity, (shown, *_) in {**old, **new}.items():
        was, now = _work(old.get(identity, [])), _work(new.get(identity, []))
        names = {key: shown[key] for key in ("function", "cause", "argument", "file", "line")}
        yield FindingChange(_verdict(was, now), **names, before=was, after=now)


def _work(findings: list[Document]) -> int:
    return sum(max(finding["traces"] + finding["xla_compiles"], 1) for finding in findings)


def _verdict(was: int, now: int) -> Trend:
    if now > was:
        return "grown" if was else "new"
    if now < was:
        return "shrunk" if now else "gone"
    return "unchanged"


def _by_identity(report: Document) -> dict[object, list[Document]]:
    return {_identity(group[0]): group for group in grouped(report["findings"], _identity)}


def _identity(finding: Document) -> object:
    """Return the key that matches a finding across two reports.

    The key has only the file's name, which is the same in every checkout. It has no line or notebook cell,
    since those move.
    """
    name = PureWindowsPath(finding["file"] or "").name.partition(", cell ")[0]
    return finding["function"], finding["cause"], finding["argument"], name
