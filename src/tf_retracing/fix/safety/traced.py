"""The user's code that runs, or could run, while a function is traced."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety.reach import Statement, reachable_statements
from tf_retracing.fix.source import Project, SourceFile
from tf_retracing.fix.source.file import code, find, last_name
from tf_retracing.recording import Site
from tf_retracing.recording.calls import Holds

Node = TypeVar("Node", bound=cst.CSTNode)
Definition = cst.FunctionDef | cst.Lambda
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Try)
_TEXTS = (cst.Name, cst.SimpleString, cst.FormattedStringText)
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True, eq=False)
class Piece:
    """One function."""

    file: SourceFile
    node: Definition
    names: Mapping[str, Holds]  # Empty if it never ran.

    def nodes(self, kind: type[Node]) -> Iterator[Node]:
        """With its parameters' defaults, and without its decorators and annotations."""
        defaults = [each.default for each in find(self.node.params, cst.Param) if each.default]
        return (node for root in (*defaults, self.node.body) for node in find(root, kind))

    def holds(self, node: cst.CSTNode) -> Holds | None:
        return self.names.get(code(node).strip("()"))

    def is_conditional(self, node: cst.CSTNode) -> bool:
        """Whether a call of the function may never reach it."""
        file = self.file
        blocks = [each for each in file.ancestors(node) if file.is_inside(each, self.node.body)]
        for block in (each for each in blocks if isinstance(each, _BRANCHES)):
            if not file.is_inside(node, getattr(block, "test", block.children[0])):
                return True
        statement = file.statement_of(node)
        returns = (each for each in self.nodes(cst.Return) if not file.is_inside(each, statement))
        return any(file.line_of(each) < file.line_of(node) for each in returns)

    def is_local(self, name: cst.Name) -> bool:
        """Whether the function assigns it itself."""
        bindings = self.file.bindings(name.value, name)
        return bool(bindings) and all(self.file.is_inside(each, self.node.body) for each in bindings)


@dataclass(frozen=True)
class TracedSource:
    pieces: Sequence[Piece] = ()  # The function itself first.
    files: Sequence[SourceFile] = ()  # All of the user's that the program imported.
    sites: Sequence[Site] = ()  # The lines that were seen to call it.
    keras_settings: frozenset[str] = frozenset()
    is_complete: bool = False

    @cached_property
    def _reachable(self) -> list[Statement]:
        return reachable_statements(self.files)

    def nodes(self, kind: type[Node]) -> Iterator[tuple[SourceFile, Node]]:
        """In all the code that the program could run."""
        return ((file, node) for file, statement in self._reachable for node in find(statement, kind))

    def names_of(self, node: cst.CSTNode) -> Mapping[str, Holds]:
        return next((piece.names for piece in self.pieces if piece.node is node), {})

    def has_word(self, *words: str) -> bool:
        """In a name or a string. Comments and docstrings don't count: a licence says "distribute"."""
        return any(word in text for file in self.files for text in _words_in_code(file) for word in words)


def read_traced_source(problem: Problem, project: Project) -> TracedSource:
    observed = problem.observed
    own = problem.function.source if problem.fault else None
    names = [*([own.file] if own else []), *(site.file for site in problem.sites), *observed.files]
    files, is_readable = {}, True
    for name in dict.fromkeys(names):
        try:
            files[name] = project.open(name)
        except NoEditError:
            is_readable = False
    # The recorder knows each function by the eager call that led to it.
    callers = {each.outermost for each in observed.traced if own and each.site[:2] == own[:2]}
    ran = [each for each in observed.traced if each.outermost in callers]
    known: dict[tuple[str, int], dict[str, Holds]] = defaultdict(dict, {own[:2]: {}} if own else {})
    for each in ran:
        known[each.site[:2]].update(each.names)
    pieces: list[Piece] = []
    for (name, line), held in known.items():
        with contextlib.suppress(NoEditError):
            file = project.open(name)
            pieces += [Piece(file, node, held) for node in _definitions_at(file, line)]
    distinct = list({file.path: file for file in files.values()}.values())
    return TracedSource(
        _with_callees(pieces, distinct),
        distinct,
        problem.sites,
        frozenset(setting for each in ran for setting in each.keras_settings),
        is_complete=bool(callers and pieces) and is_readable,
    )


def root_of(node: cst.CSTNode) -> cst.CSTNode:
    """`a`, for `a.b[c].d`."""
    while isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    return node


def quoted(file: SourceFile, node: cst.CSTNode) -> str:
    text = " ".join(code(node).split())
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
    return f"`{text}` ({file.path.name}:{file.original_line_of(node)})"


def _words_in_code(file: SourceFile) -> set[str]:
    docstrings = {each.value for each in find(file.module, cst.Expr)}
    texts = (each for each in find(file.module, cst.CSTNode) if isinstance(each, _TEXTS))
    return {each.value for each in texts if each not in docstrings}


def _definitions_at(file: SourceFile, line: int) -> list[Definition]:
    definition = file.definition_at(line)
    return (
        [definition]
        if definition
        else [each for each in find(file.module, cst.Lambda) if file.line_of(each) == line]
    )


def _with_callees(pieces: list[Piece], files: Sequence[SourceFile]) -> list[Piece]:
    """Adds, by name, the functions that only other inputs would reach."""
    by_name = defaultdict(list)
    for file in files:
        for node in find(file.module, cst.FunctionDef):
            by_name[node.name.value].append(Piece(file, node, {}))
        for owner in find(file.module, cst.ClassDef):
            methods = (each for each in find(owner, cst.FunctionDef) if each.name.value == "__init__")
            by_name[owner.name.value] += [Piece(file, each, {}) for each in methods]
    for piece in pieces:
        for call in piece.nodes(cst.Call):
            is_imported = piece.file.imported_name(root_of(call.func)).partition(".")[0] in (
                "tensorflow",
                "numpy",
                "keras",
            )
            holder = piece.holds(call.func.value) if isinstance(call.func, cst.Attribute) else None
            is_users = piece.holds(call.func) is Holds.USERS or holder in (None, Holds.USERS)
            if is_users and not is_imported:
                callees = by_name.get(last_name(call.func) or "", [])
                pieces += [
                    new
                    for new in callees
                    if not any(
                        new.file is old.file and new.file.is_inside(new.node, old.node) for old in pieces
                    )
                ]
    return pieces
