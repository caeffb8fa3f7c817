"""Collects the changes of one edit, and writes the files that they give."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import libcst as cst
from libcst.helpers import parse_template_expression

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source.file import Project, SourceFile, code, find

_PACKAGES = {  # Each with its usual short name, and the modules that stand for it.
    "tensorflow": ("tf", ("tensorflow", "tensorflow.compat.v2", "tensorflow.compat.v1")),
    "numpy": ("np", ("numpy",)),
    "keras": ("keras", ("keras",)),
    "tf_keras": ("tf_keras", ("tf_keras",)),
}


class Draft(cst.CSTTransformer):
    """Changes to one file. They name nodes of the file as it was, and may lie inside one another."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._rewrites: dict[cst.CSTNode, list[Callable[[Any], Any]]] = defaultdict(list)
        self._before: dict[cst.CSTNode, list[cst.BaseStatement]] = defaultdict(list)
        self._after: dict[cst.CSTNode, list[cst.BaseStatement]] = defaultdict(list)
        self._removed: set[cst.CSTNode] = set()
        self.late_sizes: set[cst.CSTNode] = set()  # Sizes that are now read when the graph runs.
        self._added_import: str | None = None  # The name under which this draft imports TensorFlow.

    @property
    def has_changes(self) -> bool:
        return bool(self._rewrites)

    def rewrite(self, node: cst.CSTNode, change: Callable[[Any], Any]) -> None:
        self._rewrites[node].append(change)

    def replace(self, node: cst.CSTNode, text: str) -> None:
        self.rewrite(node, lambda _: self.expression(text))

    def wrap(self, node: cst.CSTNode, template: str) -> None:
        """The template has `{it}` for the expression."""
        is_argument = "({it}" in template
        self.rewrite(
            node,
            lambda it: parse_template_expression(
                template, it=_as_argument(it) if is_argument else _as_atom(it)
            ),
        )

    def insert(self, new: cst.BaseStatement, *, beside: cst.CSTNode, after: bool = False) -> None:
        (self._after if after else self._before)[beside].append(new)

    def remove(self, statement: cst.BaseStatement) -> None:
        self._removed.add(statement)

    def expression(self, text: str) -> cst.BaseExpression:
        return cst.parse_expression(text, self.file.module.config_for_parsing)

    def statement(self, text: str) -> cst.BaseStatement:
        return cst.parse_statement(
            text + self.file.module.default_newline, self.file.module.config_for_parsing
        )

    def define(self, wanted: str, lines: Callable[[str], list[str]], *, before: cst.CSTNode) -> str:
        """Add a helper above the code that calls it, unless an earlier edit did, and return its name.

        `lines` is given a name, and returns the helper's first line and then its body, not yet indented.
        """
        file, top = self.file, self.top_statement(before)

        def text(name: str) -> str:
            header, *body = lines(name)
            return file.module.default_newline.join(
                [header, *(file.module.default_indent + line for line in body)]
            )

        helpers = (node for node in file.module.body if isinstance(node, cst.FunctionDef))
        twin = next(
            (node for node in helpers if text(node.name.value) in file.module.code_for_node(node)), None
        )
        name = twin.name.value if twin else file.unused_name(wanted)
        if twin is None or file.line_of(twin) > file.line_of(top):
            self.insert(self.statement(text(name)), beside=top)
            if twin:
                self.remove(twin)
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
        return next(each for each in self.file.module.body if self.file.is_inside(place, each))

    def content(self) -> bytes:
        content = self.file.module.visit(self).bytes
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They are about the user's own lines.
                compile(content, self.file.path, "exec", dont_inherit=True)
        except SyntaxError as error:  # Such as a call in an f-string, before Python 3.12.
            raise NoEditError(f"The edit wouldn't be valid Python there: {error.msg}.") from error
        return content

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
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
        imports = [
            each for each in body[:top] if isinstance(each, cst.SimpleStatementLine) and _is_import(each)
        ]
        self.insert(new, beside=imports[-1] if imports else body[top], after=bool(imports))
        return name


class Proposal:
    """The drafts of one edit, which may span files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._drafts: dict[Path, Draft] = {}

    def draft(self, name: str) -> Draft:
        file = self._project.open(name)
        return self._drafts.setdefault(file.path, Draft(file))

    def is_read_late(self, node: cst.CSTNode) -> bool:
        """Return whether a node is part of a size that is now read when the graph runs."""
        sizes = (size for draft in self._drafts.values() for size in draft.late_sizes)
        return any(node in find(size, cst.CSTNode) for size in sizes)

    def sources(self) -> dict[Path, bytes]:
        contents = {path: draft.content() for path, draft in self._drafts.items()}
        return {
            path: content for path, content in contents.items() if content != self._drafts[path].file.content
        }


def _is_import(line: cst.SimpleStatementLine) -> bool:
    return isinstance(line.body[0], cst.Import | cst.ImportFrom)


def _as_argument(node: cst.BaseExpression) -> cst.BaseExpression:
    """Without brackets that a call makes needless."""
    keeps_brackets = isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield) or "\n" in code(node)
    return node if keeps_brackets else node.with_changes(lpar=[], rpar=[])


def _as_atom(node: cst.BaseExpression) -> cst.BaseExpression:
    is_atom = node.lpar or isinstance(
        node, cst.Name | cst.Attribute | cst.Call | cst.Subscript | cst.Dict | cst.DictComp
    )
    return node if is_atom else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def _spaced(new: list[Any], statement: Any, is_top_level: bool) -> tuple[list[Any], Any]:
    """The new statements go below the blank lines that set the old one apart, and above its comments."""
    lines = list(statement.leading_lines)
    count = next((index for index, line in enumerate(lines) if line.comment), len(lines))
    blanks = lines[:count]
    if any(isinstance(each, cst.FunctionDef | cst.ClassDef) for each in (new[-1], statement)):
        blanks = [cst.EmptyLine(indent=False)] * max(len(blanks), 2 if is_top_level else 1)
        statement = statement.with_changes(leading_lines=[*blanks, *lines[count:]])
    else:
        statement = statement.with_changes(leading_lines=lines[count:])
    return [new[0].with_changes(leading_lines=[*blanks, *new[0].leading_lines]), *new[1:]], statement
