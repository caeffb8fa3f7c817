"""Compares the findings of two reports, each as `explain --json` writes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, Literal

from tf_retracing.explain.builds import grouped

Document = dict[str, Any]
Verdict = Literal["new", "grown", "shrunk", "gone", "unchanged"]


@dataclass(frozen=True)
class FindingChange:
    """The findings with one function, cause, argument and file name. Their lines may have moved."""

    verdict: Verdict
    function: str
    cause: str
    argument: str | None
    file: str | None
    line: int | None
    before: int  # Traces and XLA compilations. A wrong answer or an error counts as one.
    after: int

    @property
    def is_worse(self) -> bool:
        return self.verdict in ("new", "grown")

    @property
    def subject(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.function} [{self.cause}]" + (f" {self.argument}" if self.argument else "")


def compare_findings(before: Document, after: Document) -> list[FindingChange]:
    """The worse ones first."""
    return sorted(_changes(_by_identity(before), _by_identity(after)), key=lambda change: not change.is_worse)


def _changes(old: dict[object, list[Document]], new: dict[object, list[Document]]) -> Iterator[FindingChange]:
    for identity, (shown, *_) in {**old, **new}.items():
        was, now = _work(old.get(identity, [])), _work(new.get(identity, []))
        names = {key: shown[key] for key in ("function", "cause", "argument", "file", "line")}
        yield FindingChange(_verdict(was, now), **names, before=was, after=now)


def _work(findings: list[Document]) -> int:
    return sum(max(finding["traces"] + finding["xla_compiles"], 1) for finding in findings)


def _verdict(was: int, now: int) -> Verdict:
    if now > was:
        return "grown" if was else "new"
    if now < was:
        return "shrunk" if now else "gone"
    return "unchanged"


def _by_identity(report: Document) -> dict[object, list[Document]]:
    return {_identity(group[0]): group for group in grouped(report["findings"], _identity)}


def _identity(finding: Document) -> object:
    """By the file's name alone, which is the same in every checkout. A notebook's cells may move too."""
    name = PureWindowsPath(finding["file"] or "").name.partition(", cell ")[0]
    return finding["function"], finding["cause"], finding["argument"], name
