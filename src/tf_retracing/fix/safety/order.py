"""Tells the code that only sets things up from the code that can run between two calls of a function."""

from collections import defaultdict

import libcst as cst

from tf_retracing.fix.safety.traced import TracedSource
from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import FUNCTIONS, LOOPS, find

Place = tuple[SourceFile, cst.CSTNode]
_CALLED_BY_KERAS = ("call", "build", "train_step", "test_step", "predict_step")


class Order:
    """It goes by names, so wherever it is unsure, code counts as able to run later."""

    def __init__(self, source: TracedSource) -> None:
        self._uses: dict[str, list[Place]] = defaultdict(list)
        defined = {node.name for _, node in source.nodes(cst.FunctionDef)}
        defined |= {node.name for _, node in source.nodes(cst.ClassDef)}
        imported = {
            name
            for _, alias in source.nodes(cst.ImportAlias)
            if not alias.asname
            for name in find(alias, cst.Name)
        }
        for file, name in source.nodes(cst.Name):
            if name not in defined and name not in imported:
                self._uses[name.value].append((file, name))
        self._reachable = {node for _, node in source.nodes(cst.FunctionDef)}
        self._leads: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)  # By their scope.
        self._find_leads(source)

    def precedes_calls(
        self, file: SourceFile, node: cst.CSTNode, inside: tuple[cst.CSTNode, ...] = ()
    ) -> bool:
        """Whether it has run for the last time when the function is first called."""
        scope = scope_of(file, node)
        if isinstance(scope, cst.FunctionDef) and scope not in self._reachable:
            return True
        if scope in inside or not self.precedes_calls_in_its_scope(file, node):
            return False
        if scope is file.module:
            return True
        if not isinstance(scope, cst.FunctionDef) or scope.decorators or any(find(scope, cst.Yield)):
            return False
        names = _names_of(file, scope)
        if len(names) > 1 and scope.name.value != "__init__":  # Nothing shows when such a method runs.
            return False
        uses = self._uses[names[-1]]
        return bool(uses) and all(
            _is_called(*use) and self.precedes_calls(*use, (*inside, scope)) for use in uses
        )

    def precedes_calls_in_its_scope(self, file: SourceFile, node: cst.CSTNode) -> bool:
        scope = scope_of(file, node)
        loops = [
            each for each in file.ancestors(node) if isinstance(each, LOOPS) and file.is_inside(each, scope)
        ]
        end = file.positions[loops[-1] if loops else node].end
        starts = [file.positions[each].start for each in self._leads[scope] if loops or each is not node]
        return all((start.line, start.column) >= (end.line, end.column) for start in starts)

    def _find_leads(self, source: TracedSource) -> None:
        """Every name of the function, and of anything that leads to it."""
        places: list[Place] = [
            (file, call.func.attr if isinstance(call.func, cst.Attribute) else call.func)
            for file in source.files
            for site in source.sites
            if file.has_path(site.file)
            for call in file.calls_on_line(site.line)
        ]
        seen: set[str] = set()

        def follow(file: SourceFile, function: cst.CSTNode) -> None:
            if isinstance(function, cst.Lambda):
                places.append((file, function))
            for name in set(_names_of(file, function)) - seen:
                seen.add(name)
                places.extend(self._uses[name])

        for piece in source.pieces[:1]:
            follow(piece.file, piece.node)
        for file, node in places:
            scope = scope_of(file, node)
            self._leads[scope].append(node)
            follow(file, scope)


def scope_of(file: SourceFile, node: cst.CSTNode) -> cst.CSTNode:
    return next((each for each in file.ancestors(node) if isinstance(each, FUNCTIONS)), file.module)


def _names_of(file: SourceFile, function: cst.CSTNode) -> list[str]:
    """A method that Python or Keras calls by itself also goes by the name of its class."""
    if not isinstance(function, cst.FunctionDef):
        return []
    name, owner = function.name.value, file.enclosing(function, cst.ClassDef)
    is_implicit = name.startswith(("__", "on_")) or name in _CALLED_BY_KERAS
    return [name, owner.name.value] if owner and is_implicit else [name]


def _is_called(file: SourceFile, name: cst.CSTNode) -> bool:
    parent = file.parents[name]
    callee = parent if isinstance(parent, cst.Attribute) and parent.attr is name else name
    return isinstance(call := file.parents[callee], cst.Call) and call.func is callee
