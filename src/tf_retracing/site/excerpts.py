"""Cuts a case's module into the pieces that its page and its notebook show."""

import ast
from dataclasses import dataclass

from tf_retracing.catalog import CaseInfo


@dataclass(frozen=True)
class Piece:
    """A top-level statement, with the comments above it."""

    node: ast.stmt
    text: str

    @property
    def name(self) -> str | None:
        return self.node.name if isinstance(self.node, ast.FunctionDef | ast.ClassDef) else None

    @property
    def uses(self) -> set[str]:
        """The names in its body. Those of a variant's decorator and of signatures only set the scene."""
        body = self.node.body if isinstance(self.node, ast.FunctionDef) else [self.node]
        return {node.id for part in body for node in ast.walk(part) if isinstance(node, ast.Name)}


def pieces(case: CaseInfo) -> list[Piece]:
    source = case.path.read_text(encoding="utf-8")
    lines = source.splitlines()
    found, start = [], 0
    for node in ast.parse(source).body:
        found.append(Piece(node, "\n".join(lines[start : node.end_lineno])))
        start = node.end_lineno or start
    return found[1:]  # The first is the module's docstring.


def variant_code(case: CaseInfo, name: str, shown: set[str]) -> str:
    """The variant, after the functions and classes it needs that aren't in `shown`, which it adds to."""
    named = {piece.name: piece for piece in pieces(case) if piece.name}
    needed: set[str] = set()
    pending = [name]
    while pending:
        for used in named[pending.pop()].uses & named.keys() - shown - needed:
            needed.add(used)
            pending.append(used)
    shown |= needed
    helpers = [piece.text.strip() for key, piece in named.items() if key in needed]
    return "\n\n\n".join([*helpers, _without_registration(named[name])])


def _without_registration(variant: Piece) -> str:
    """Leave off the decorator and the docstring, which the page gives as prose."""
    node = variant.node
    assert isinstance(node, ast.FunctionDef) and node.end_lineno and node.body[0].end_lineno
    lines = variant.text.splitlines()[node.lineno - node.end_lineno - 1 :]
    signature = lines[: node.body[0].lineno - node.lineno]
    body = "\n".join(lines[node.body[0].end_lineno - node.lineno + 1 :]).lstrip("\n")
    return "\n".join([*signature, body])
