"""Cuts a case's module into the pieces that its notebook shows."""

import ast
from dataclasses import dataclass

from tf_retracing.bench.catalog import CaseInfo


@dataclass(frozen=True)
class Piece:
    """A top-level statement, with the comments above it."""

    node: ast.stmt
    text: str

    @property
    def name(self) -> str | None:
        return self.node.name if isinstance(self.node, ast.FunctionDef | ast.ClassDef) else None


def pieces(case: CaseInfo) -> list[Piece]:
    source = case.path.read_text(encoding="utf-8")
    lines = source.splitlines()
    found, start = [], 0
    for node in ast.parse(source).body:
        found.append(Piece(node, "\n".join(lines[start : node.end_lineno])))
        start = node.end_lineno or start
    return found[1:]  # The first is the module's docstring.
