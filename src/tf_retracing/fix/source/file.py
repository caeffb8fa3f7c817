"""A parsed file, and questions about its nodes."""

import difflib
import functools
from collections.abc import Iterator, Mapping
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
    """In the order of the source, the root included."""
    return (node for node in _descendants(root) if isinstance(node, kind))


@functools.cache  # LibCST takes long to list a node's children.
def _descendants(root: cst.CSTNode) -> tuple[cst.CSTNode, ...]:
    return (root, *(node for child in root.children for node in _descendants(child)))


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def keyword_argument(call: cst.Call, name: str) -> cst.Arg | None:
    return next((each for each in call.args if each.keyword and each.keyword.value == name), None)


def last_name(node: cst.CSTNode) -> str | None:
    """`c`, for `c` and for `a.b.c`."""
    name = node.attr if isinstance(node, cst.Attribute) else node
    return name.value if isinstance(name, cst.Name) else None


class SourceFile:
    def __init__(self, path: Path, content: bytes, original: bytes) -> None:
        self.path, self.content, self._original = path, content, original
        self._wrapper = metadata.MetadataWrapper(cst.parse_module(content), unsafe_skip_copy=True)
        self.module = self._wrapper.module

    # Most of a large project's files are only searched, which needs none of these.
    @functools.cached_property
    def parents(self) -> Mapping[cst.CSTNode, cst.CSTNode]:
        return self._wrapper.resolve(metadata.ParentNodeProvider)

    @functools.cached_property
    def positions(self) -> Mapping[cst.CSTNode, metadata.CodeRange]:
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
        while node in self.parents:
            yield (node := self.parents[node])

    def enclosing(self, node: cst.CSTNode, kind: type[Node]) -> Node | None:
        return next((each for each in self.ancestors(node) if isinstance(each, kind)), None)

    def is_inside(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        return node is outer or outer in self.ancestors(node)

    def statement_of(self, node: cst.CSTNode) -> cst.BaseStatement:
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, cst.BaseStatement))

    def line_of(self, node: cst.CSTNode) -> int:
        return self.positions[node].start.line

    def original_line_of(self, node: cst.CSTNode) -> int:
        """As the user knows it, although earlier edits may have moved it."""
        line = self.line_of(node) - 1
        matcher = difflib.SequenceMatcher(None, self._original.splitlines(), self.content.splitlines())
        return next(
            min(start + line - new_start, max(start, end - 1)) + 1
            for _, start, end, new_start, new_end in matcher.get_opcodes()
            if new_start <= line < new_end
        )

    def calls_on_line(self, line: int, *names: str) -> list[cst.Call]:
        """Those that reach over it, the outermost first. Given names, only the calls of those."""
        calls = (each for each in find(self.module, cst.Call) if not names or last_name(each.func) in names)
        return [each for each in calls if self.line_of(each) <= line <= self.positions[each].end.line]

    def definition_at(self, line: int) -> cst.FunctionDef | None:
        """Python counts a function from its first decorator."""
        functions = find(self.module, cst.FunctionDef)
        return next(
            (
                each
                for each in functions
                if self.line_of(each.decorators[0] if each.decorators else each) == line
            ),
            None,
        )

    def scope_of(self, node: cst.CSTNode) -> Any:
        return next(self._scopes[each] for each in (node, *self.ancestors(node)) if each in self._scopes)

    def bindings(self, name: str, seen_from: cst.CSTNode) -> list[cst.CSTNode]:
        """Return every node that assigns, defines or imports what a name means there."""
        scoped = (
            found.node for found in self.scope_of(seen_from)[name] if isinstance(found, metadata.Assignment)
        )
        unscoped = (target for target in self._unscoped_targets if target.value == name)
        return sorted({*scoped, *unscoped}, key=self.line_of)

    @functools.cached_property
    def _unscoped_targets(self) -> list[cst.Name]:
        """The names that a pattern or `:=` assigns. LibCST misses their scopes, so they count in all."""
        holders = (cst.MatchAs, cst.MatchStar, cst.MatchMapping, cst.NamedExpr)
        nodes = (node for node in find(self.module, cst.CSTNode) if isinstance(node, holders))
        targets = (getattr(node, field, None) for node in nodes for field in ("name", "rest", "target"))
        return [target for target in targets if isinstance(target, cst.Name)]

    def variables(self, root: cst.CSTNode) -> list[cst.Name]:
        """The names under a node that are variables, and not attributes or keywords."""
        return [name for name in find(root, cst.Name) if not self._is_label(name)]

    def imported_name(self, node: cst.CSTNode) -> str:
        """Such as "tensorflow.function", whatever this file calls it. Empty if it wasn't imported."""
        if not isinstance(node, cst.Name | cst.Attribute):
            return ""
        names = self.scope_of(node).get_qualified_names_for(node)
        return next((each.name for each in names if each.source is metadata.QualifiedNameSource.IMPORT), "")

    def external_names(self, name: cst.Name) -> set[str]:
        """Return the imports and builtins that a name may be, or nothing if this file also assigns it."""
        found = self.scope_of(name).get_qualified_names_for(name.value)
        is_assigned = any(meaning.source is metadata.QualifiedNameSource.LOCAL for meaning in found)
        return set() if is_assigned else {meaning.name for meaning in found}

    def is_tf_function(self, node: cst.CSTNode) -> bool:
        """Return whether a node is `tf.function` or a call of it."""
        parts = self.imported_name(node.func if isinstance(node, cst.Call) else node).split(".")
        return parts[-1] == "function" and (parts[0] == "tensorflow" or parts[-2:-1] == ["tf"])

    def unused_name(self, wanted: str) -> str:
        taken = {name.value for name in find(self.module, cst.Name)}
        return next(
            name
            for name in (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 3)))
            if name not in taken
        )

    def _is_label(self, name: cst.Name) -> bool:
        parent = self.parents[name]
        return (isinstance(parent, cst.Attribute) and parent.attr is name) or (
            isinstance(parent, cst.Arg) and parent.keyword is name
        )


class Project:
    """The user's files, as some edits have left them."""

    def __init__(self) -> None:
        self.originals: dict[Path, bytes] = {}
        self._edited: Mapping[Path, bytes] = {}

    def at(self, edited: Mapping[Path, bytes]) -> "Project":
        project = Project()
        project.originals, project._edited = self.originals, edited
        return project

    def open(self, name: str) -> SourceFile:
        path = Path(name).resolve()
        if not (path.is_file() and is_users(name, "") and is_users(str(path), "")):
            raise NoEditError(f"{name} is not a file of yours.")
        try:
            if path not in self.originals:
                self.originals[path] = path.read_bytes()
        except OSError as error:
            raise NoEditError(f"{path.name} can't be read: {error.strerror}.") from error
        return _parsed(path, self._edited.get(path, self.originals[path]), self.originals[path])


@functools.cache  # Nodes are known by identity, so each text must have one tree.
def _parsed(path: Path, content: bytes, original: bytes) -> SourceFile:
    if len(content) > MAX_BYTES:
        raise NoEditError(f"{path.name} is larger than {MAX_BYTES:,} bytes.")
    try:
        file = SourceFile(path, content, original)
        _descendants(file.module)  # It may be nested too deeply to walk.
    except (cst.ParserSyntaxError, SyntaxError, ValueError, RecursionError) as error:
        raise NoEditError(f"{path.name} couldn't be parsed.") from error
    if file.module.bytes != content:
        raise NoEditError(f"{path.name} couldn't be written back as it is laid out.")
    return file
