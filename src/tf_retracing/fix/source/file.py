"""Parses the user's files, and answers questions about the nodes of one file."""

import difflib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import libcst as cst
from libcst import metadata

from tf_retracing.fix.errors import NoEditError
from tf_retracing.recorder.callers import is_users

Node = TypeVar("Node", bound=cst.CSTNode)
LOOPS = (cst.For, cst.While, cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
FUNCTIONS = (cst.FunctionDef, cst.Lambda)
MAX_BYTES = 500_000
Definition = cst.FunctionDef | cst.Lambda


def find(root: cst.CSTNode, kind: type[Node]) -> Iterator[Node]:
    """Yield the nodes of one kind under a root, in the order of the source. The root itself counts."""
    return (node for node in _descendants(root) if isinstance(node, kind))


@functools.cache  # LibCST takes long to list a node's children.
def _descendants(root: cst.CSTNode) -> tuple[cst.CSTNode, ...]:
    return (root, *(node for child in root.children for node in _descendants(child)))


def code(node: cst.CSTNode) -> str:
    """Return a node's source text."""
    return cst.Module([]).code_for_node(node)


def keyword_argument(call: cst.Call, name: str) -> cst.Arg | None:
    """Return a call's keyword argument of that name, if it has one."""
    return next((given for given in call.args if given.keyword and given.keyword.value == name), None)


def last_name(node: cst.CSTNode) -> str | None:
    """Return "c" for the name `c` and for the attribute `a.b.c`, and None for any other node."""
    name = node.attr if isinstance(node, cst.Attribute) else node
    return name.value if isinstance(name, cst.Name) else None


class SourceFile:
    """One parsed file. `content` includes earlier edits, and `original` is the file as the user has it."""

    def __init__(self, path: Path, content: bytes, original: bytes) -> None:
        self.path, self.content, self._original = path, content, original
        self._wrapper = metadata.MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)
        self.module = self._wrapper.module

    # These maps are built on first use, since most of a large project's files are only searched.
    @functools.cached_property
    def parents(self) -> Mapping[cst.CSTNode, cst.CSTNode]:
        """Return the parent of each node."""
        return self._wrapper.resolve(metadata.ParentNodeProvider)

    @functools.cached_property
    def positions(self) -> Mapping[cst.CSTNode, metadata.CodeRange]:
        """Return the lines and columns that each node spans."""
        return self._wrapper.resolve(metadata.PositionProvider)

    @functools.cached_property
    def _scopes(self) -> Mapping[cst.CSTNode, Any]:
        return self._wrapper.resolve(metadata.ScopeProvider)

    @functools.cached_property
    def _contexts(self) -> Mapping[cst.CSTNode, Any]:
        return self._wrapper.resolve(metadata.ExpressionContextProvider)

    def is_read(self, node: cst.CSTNode) -> bool:
        """Return whether a name, an attribute or an item is evaluated there. An import only names it."""
        is_loaded = self._contexts.get(node) is metadata.ExpressionContext.LOAD
        return is_loaded and not any(
            isinstance(outer, cst.Import | cst.ImportFrom | cst.NameItem) for outer in self.ancestors(node)
        )

    def is_written(self, node: cst.CSTNode) -> bool:
        """Return whether a name, an attribute or an item is assigned or deleted there."""
        return self._contexts.get(node) in (metadata.ExpressionContext.STORE, metadata.ExpressionContext.DEL)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """Yield the nodes that hold a node, innermost first."""
        while node in self.parents:
            yield (node := self.parents[node])

    def enclosing(self, node: cst.CSTNode, kind: type[Node]) -> Node | None:
        """Return the innermost node of one kind that holds a node, if there is one."""
        return next((outer for outer in self.ancestors(node) if isinstance(outer, kind)), None)

    def is_inside(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        """Return whether a node is `outer` or a part of it."""
        return node is outer or outer in self.ancestors(node)

    def statement_of(self, node: cst.CSTNode) -> cst.BaseStatement:
        """Return the innermost statement that is or holds a node."""
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, cst.BaseStatement))

    def owner_of(self, statement: cst.CSTNode) -> cst.CSTNode | None:
        """Return the class, function, loop or other statement whose block directly holds a statement."""
        return self.parents.get(self.parents[statement])

    def decorated_by(self, node: cst.CSTNode) -> cst.FunctionDef | None:
        """Return the function that an expression decorates, if the expression is a decorator."""
        is_decorator = isinstance(self.parents[node], cst.Decorator)
        return self.enclosing(node, cst.FunctionDef) if is_decorator else None

    def line_of(self, node: cst.CSTNode) -> int:
        """Return the number of a node's first line."""
        return self.positions[node].start.line

    def original_line_of(self, node: cst.CSTNode) -> int:
        """Return the number that a node's line has in the user's file, before any edit moved it."""
        line = self.line_of(node) - 1
        matcher = difflib.SequenceMatcher(None, self._original.splitlines(), self.content.splitlines())
        return next(
            min(start + line - new_start, max(start, end - 1)) + 1
            for _, start, end, new_start, new_end in matcher.get_opcodes()
            if new_start <= line < new_end
        )

    def calls_on_line(self, line: int, *names: str) -> list[cst.Call]:
        """Return the calls that span a line, outermost first. Any `names` limit them to those callees."""
        calls = (call for call in find(self.module, cst.Call) if not names or last_name(call.func) in names)
        return [call for call in calls if self.line_of(call) <= line <= self.positions[call].end.line]

    def definition_at(self, line: int) -> cst.FunctionDef | None:
        """Return the function that starts on a line. As in Python, it starts at its first decorator."""
        for function in find(self.module, cst.FunctionDef):
            if self.line_of(function.decorators[0] if function.decorators else function) == line:
                return function
        return None

    def _scope_of(self, node: cst.CSTNode) -> Any:
        return next(self._scopes[outer] for outer in (node, *self.ancestors(node)) if outer in self._scopes)

    def bindings(self, name: str, seen_from: cst.CSTNode) -> list[cst.CSTNode]:
        """Return every node that assigns, defines or imports what a name means there."""
        assignments = self._scope_of(seen_from)[name]
        scoped = (found.node for found in assignments if isinstance(found, metadata.Assignment))
        unscoped = (target for target in self._unscoped_targets if target.value == name)
        return sorted({*scoped, *unscoped}, key=self.line_of)

    @functools.cached_property
    def _unscoped_targets(self) -> list[cst.Name]:
        """Return the names that a pattern or `:=` assigns.

        LibCST doesn't know their scopes, so they count as bindings in every scope.
        """
        holders = (cst.MatchAs, cst.MatchStar, cst.MatchMapping, cst.NamedExpr)
        nodes = (node for node in find(self.module, cst.CSTNode) if isinstance(node, holders))
        targets = (getattr(node, part, None) for node in nodes for part in ("name", "rest", "target"))
        return [target for target in targets if isinstance(target, cst.Name)]

    def variables(self, root: cst.CSTNode) -> list[cst.Name]:
        """Return the names under a node that are variables, and not attributes or keywords."""
        return [name for name in find(root, cst.Name) if not self._is_label(name)]

    def imported_name(self, node: cst.CSTNode) -> str:
        """Return the full name of something imported, such as "tensorflow.function", or else ""."""
        if not isinstance(node, cst.Name | cst.Attribute):
            return ""
        names = self._scope_of(node).get_qualified_names_for(node)
        return next((name.name for name in names if name.source is metadata.QualifiedNameSource.IMPORT), "")

    def external_names(self, name: cst.Name) -> set[str]:
        """Return the imports and builtins that a name may be, or nothing if this file also assigns it."""
        found = self._scope_of(name).get_qualified_names_for(name.value)
        is_assigned = any(meaning.source is metadata.QualifiedNameSource.LOCAL for meaning in found)
        return set() if is_assigned else {meaning.name for meaning in found}

    def is_tf_function(self, node: cst.CSTNode) -> bool:
        """Return whether a node is `tf.function` or a call of it."""
        parts = self.imported_name(node.func if isinstance(node, cst.Call) else node).split(".")
        return parts[-1] == "function" and (parts[0] == "tensorflow" or parts[-2:-1] == ["tf"])

    def unused_name(self, wanted: str) -> str:
        """Return `wanted`, with a number added if the file already uses that name."""
        taken = {name.value for name in find(self.module, cst.Name)}
        choices = (wanted, *(f"{wanted}_{number}" for number in range(2, len(taken) + 3)))
        return next(name for name in choices if name not in taken)

    def _is_label(self, name: cst.Name) -> bool:
        """Return whether a name is the `b` of `a.b` or of `f(b=1)`."""
        parent = self.parents[name]
        return name in (getattr(parent, "attr", None), getattr(parent, "keyword", None))


@dataclass(frozen=True)
class Project:
    """The user's files, with some edits laid over them."""

    originals: dict[Path, bytes] = field(default_factory=dict)  # A file is added when it is first opened.
    edited: Mapping[Path, bytes] = field(default_factory=dict)

    def open(self, name: str) -> SourceFile:
        """Return a parsed file. Raises NoEditError if it isn't the user's, or can't be read or parsed."""
        path = Path(name).resolve()
        if not (path.is_file() and is_users(name, "") and is_users(str(path), "")):
            raise NoEditError(f"{name} is not a file of yours.")
        try:
            if path not in self.originals:
                self.originals[path] = path.read_bytes()
        except OSError as error:
            raise NoEditError(f"{path.name} can't be read: {error.strerror}.") from error
        return _parsed(path, self.edited.get(path, self.originals[path]), self.originals[path])


@functools.cache  # Nodes are known by identity, so each text must have one tree.
def _parsed(path: Path, content: bytes, original: bytes) -> SourceFile:
    if len(content) > MAX_BYTES:
        raise NoEditError(f"{path.name} is larger than {MAX_BYTES:,} bytes.")
    try:
        file = SourceFile(path, content, original)
        _descendants(file.module)  # This raises RecursionError if the code is nested too deeply to walk.
    except (cst.ParserSyntaxError, SyntaxError, ValueError, RecursionError) as error:
        raise NoEditError(f"{path.name} couldn't be parsed.") from error
    if file.module.bytes != content:
        raise NoEditError(f"{path.name} can't be rewritten without changing its layout.")
    return file
