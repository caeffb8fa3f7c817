"""Collects the changes that make up one edit, and produces the edited files."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import libcst as cst
from libcst.helpers import parse_template_expression

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source.file import Project, SourceFile, code, find

_PACKAGES = {  # For each package, its usual short name and the modules that can be imported in its place.
    "tensorflow": ("tf", ("tensorflow", "tensorflow.compat.v2", "tensorflow.compat.v1")),
    "numpy": ("np", ("numpy",)),
    "keras": ("keras", ("keras",)),
    "tf_keras": ("tf_keras", ("tf_keras",)),
}


class Draft(cst.CSTTransformer):
    """The pending changes to one file. They refer to nodes of the unchanged file, and may nest."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._rewrites: dict[cst.CSTNode, list[Callable[[Any], Any]]] = defaultdict(list)
        self._before: dict[cst.CSTNode, list[cst.BaseStatement]] = defaultdict(list)
        self._after: dict[cst.CSTNode, list[cst.BaseStatement]] = defaultdict(list)
        self._removed: set[cst.CSTNode] = set()
        self.dynamic_sizes: set[cst.CSTNode] = set()  # The reads of a size that now use tf.shape.
        self._added_import: str | None = None  # The name under which this draft imports TensorFlow.

    @property
    def has_changes(self) -> bool:
        """Return whether any node is rewritten."""
        return bool(self._rewrites)

    def rewrite(self, node: cst.CSTNode, change: Callable[[Any], Any]) -> None:
        """Replace a node by `change(node)`, after any changes inside the node have been made."""
        self._rewrites[node].append(change)

    def replace(self, node: cst.CSTNode, text: str) -> None:
        """Replace a node by the expression `text`."""
        self.rewrite(node, lambda _: self.expression(text))

    def wrap(self, node: cst.CSTNode, template: str) -> None:
        """Put an expression inside a template, in which `{it}` stands for the expression."""
        with_brackets_fitted = _as_argument if "({it}" in template else _as_atom
        self.rewrite(node, lambda it: parse_template_expression(template, it=with_brackets_fitted(it)))

    def insert(self, new: cst.BaseStatement, *, beside: cst.CSTNode, after: bool = False) -> None:
        """Add a statement before or after the statement `beside`."""
        (self._after if after else self._before)[beside].append(new)

    def remove(self, statement: cst.BaseStatement) -> None:
        """Delete a statement."""
        self._removed.add(statement)

    def expression(self, text: str) -> cst.BaseExpression:
        """Parse an expression, with this file's indentation and line ends."""
        return cst.parse_expression(text, self.file.module.config_for_parsing)

    def statement(self, text: str) -> cst.BaseStatement:
        """Parse a statement, with this file's indentation and line ends."""
        module = self.file.module
        return cst.parse_statement(text + module.default_newline, module.config_for_parsing)

    def define(self, wanted: str, lines: Callable[[str], list[str]], *, before: cst.CSTNode) -> str:
        """Add a helper above the code that calls it, unless an earlier edit did, and return its name.

        `lines` is given a name, and returns the helper's first line and then its body, not yet indented.
        """
        file, module, top = self.file, self.file.module, self.top_statement(before)

        def text(name: str) -> str:
            return (module.default_newline + module.default_indent).join(lines(name))

        helpers = (node for node in module.body if isinstance(node, cst.FunctionDef))
        existing = next(
            (node for node in helpers if text(node.name.value) in module.code_for_node(node)), None
        )
        name = existing.name.value if existing else file.unused_name(wanted)
        if existing is None or file.line_of(existing) > file.line_of(top):
            self.insert(self.statement(text(name)), beside=top)
            if existing:
                self.remove(existing)
        return name

    def tensorflow(self, place: cst.CSTNode) -> str:
        """Return the user's name for TensorFlow at a place, and import it if there is none."""
        if name := self._name_of("tensorflow", place):
            return name
        self._added_import = self._added_import or self._import_tensorflow(place)
        return self._added_import

    def package_in_helper(self, package: str, caller: cst.CSTNode) -> tuple[str, list[str]]:
        """Return the name by which a new helper can use a package, and the import that it needs, if any.

        An import at the top of the file could come before the program has set up its environment.
        """
        name = self._name_of(package, self.top_statement(caller))
        return (name, []) if name else (package, [f"import {package}"])

    def _name_of(self, package: str, place: cst.CSTNode) -> str | None:
        """Return the name under which a package is imported at a place, if nothing else binds that name."""
        short, modules = _PACKAGES[package]
        for alias in find(self.file.module, cst.ImportAlias):
            name, statement = alias.evaluated_alias or alias.evaluated_name, self.file.parents[alias]
            if alias.evaluated_name in (modules if isinstance(statement, cst.Import) else (short,)):
                bindings = self.file.bindings(name, place)
                is_only_imported = all(isinstance(other, cst.Import | cst.ImportFrom) for other in bindings)
                if statement in bindings and is_only_imported:
                    return name
        return None

    def top_statement(self, place: cst.CSTNode) -> cst.CSTNode:
        """Return the module-level statement that holds a node."""
        return next(statement for statement in self.file.module.body if self.file.is_inside(place, statement))

    def content(self) -> bytes:
        """Return the file with all the changes made. Raises NoEditError if that isn't valid Python."""
        content = self.file.module.visit(self).bytes
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Any warning is about the user's own lines.
                compile(content, self.file.path, "exec", dont_inherit=True)
        except SyntaxError as error:  # Before Python 3.12, for example, an f-string can't hold some calls.
            raise NoEditError(f"The edit wouldn't be valid Python there: {error.msg}.") from error
        return content

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        """Make the changes to one node. LibCST calls this for every node, children first."""
        for change in self._rewrites.get(original_node, ()):
            updated_node = change(updated_node)
        before, after = self._before.get(original_node, []), self._after.get(original_node, [])
        if original_node in self._removed:
            return cst.FlattenSentinel([*before, *after])
        if before:
            is_top_level = self.file.parents[original_node] is self.file.module
            before, updated_node = _spaced(before, updated_node, is_top_level)
        return cst.FlattenSentinel([*before, updated_node, *after]) if before or after else updated_node

    def _import_tensorflow(self, place: cst.CSTNode) -> str:
        """Add the import after the others, so that whatever sets up TensorFlow still comes first."""
        name = "tf" if self.file.unused_name("tf") == "tf" else "tensorflow"
        new = self.statement("import tensorflow as tf" if name == "tf" else "import tensorflow")
        body = self.file.module.body
        top = body.index(self.top_statement(place))
        lines = (line for line in body[:top] if isinstance(line, cst.SimpleStatementLine))
        imports = [line for line in lines if isinstance(line.body[0], cst.Import | cst.ImportFrom)]
        self.insert(new, beside=imports[-1] if imports else body[top], after=bool(imports))
        return name


class Proposal:
    """The drafts of one edit, one for each file that the edit looks at."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._drafts: dict[Path, Draft] = {}

    def draft(self, name: str) -> Draft:
        """Return the draft of a file. Raises NoEditError if the file can't be edited."""
        file = self._project.open(name)
        return self._drafts.setdefault(file.path, Draft(file))

    def is_dynamic_size(self, node: cst.CSTNode) -> bool:
        """Return whether a node is part of a size that the edit reads with `tf.shape`."""
        sizes = (size for draft in self._drafts.values() for size in draft.dynamic_sizes)
        return any(node in find(size, cst.CSTNode) for size in sizes)

    def sources(self) -> dict[Path, bytes]:
        """Return the new content of each file that the edit changes."""
        contents = {draft.file: draft.content() for draft in self._drafts.values()}
        return {file.path: content for file, content in contents.items() if content != file.content}


def _as_argument(node: cst.BaseExpression) -> cst.BaseExpression:
    """Return an expression without the brackets that it doesn't need as an argument."""
    keeps_brackets = isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield) or "\n" in code(node)
    return node if keeps_brackets else node.with_changes(lpar=[], rpar=[])


def _as_atom(node: cst.BaseExpression) -> cst.BaseExpression:
    """Return an expression with the brackets that it needs to be followed by `.` or `[`."""
    atoms = cst.Name | cst.Attribute | cst.Call | cst.Subscript | cst.Dict | cst.DictComp
    if node.lpar or isinstance(node, atoms):
        return node
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def _spaced(new: list[Any], statement: Any, is_top_level: bool) -> tuple[list[Any], Any]:
    """Return new statements and the statement that follows them, with their blank lines arranged.

    The new statements go below the old statement's blank lines, and above its comments.
    """
    lines = list(statement.leading_lines)
    count = next((index for index, line in enumerate(lines) if line.comment), len(lines))
    blanks = lines[:count]
    if any(isinstance(neighbour, cst.FunctionDef | cst.ClassDef) for neighbour in (new[-1], statement)):
        blanks = [cst.EmptyLine(indent=False)] * max(len(blanks), 2 if is_top_level else 1)
        statement = statement.with_changes(leading_lines=[*blanks, *lines[count:]])
    else:
        statement = statement.with_changes(leading_lines=lines[count:])
    return [new[0].with_changes(leading_lines=[*blanks, *new[0].leading_lines]), *new[1:]], statement
