"""Reads the user's source files together, and finds what each name in them can stand for."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import libcst as cst

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source import Project, SourceFile
from tf_retracing.fix.source.file import FUNCTIONS, Node, code, find, last_name

_SHOWN_CHARACTERS = 60
_KERAS = re.compile(r"^(tensorflow\.keras|tf_keras)\b")


class Program:
    """Answers questions about names from the source alone, so that the answers hold for every input."""

    def __init__(self, names: Iterable[str], project: Project) -> None:
        self.files: list[SourceFile] = []
        self.unreadable: list[str] = []
        waiting = list(dict.fromkeys(Path(name).resolve() for name in names))
        for path in waiting:
            try:
                self.files.append(file := project.open(str(path)))
            except NoEditError:
                self.unreadable.append(path.name)
                continue
            # Another input may lead to an import that this run never reached.
            waiting += [module for module in _imported_files(file) if module not in waiting]
        self._file_of = {node: file for file in self.files for node in find(file.module, cst.CSTNode)}

    def file_of(self, node: cst.CSTNode) -> SourceFile:
        """Return the file that holds a node."""
        return self._file_of[node]

    def nodes(self, kind: type[Node]) -> Iterator[Node]:
        """Yield the nodes of one kind in all the files."""
        return (node for node in self._file_of if isinstance(node, kind))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        """Return a node's parent."""
        return self.file_of(node).parents[node]

    def function_around(self, node: cst.CSTNode) -> cst.FunctionDef | cst.Lambda | None:
        """Return the innermost function whose body or parameters hold a node."""
        outers = self.file_of(node).ancestors(node)
        return next((outer for outer in outers if isinstance(outer, FUNCTIONS)), None)

    def call_taking(self, node: cst.CSTNode) -> cst.Call | None:
        """Return the call of which a node is an argument, if there is one."""
        argument = self.parent(node)
        call = self.parent(argument) if isinstance(argument, cst.Arg) and not argument.star else None
        return call if isinstance(call, cst.Call) else None

    def call_of(self, node: cst.CSTNode) -> cst.Call | None:
        """Return the call in which a node is the callee, if there is one."""
        call = self.parent(node)
        return call if isinstance(call, cst.Call) and call.func is node else None

    def library_name(self, node: cst.CSTNode) -> str:
        """Return a name such as "tensorflow.nn.relu" or "builtins.len" if a node can mean nothing else."""
        if isinstance(node, cst.Attribute):
            holder = self.library_name(node.value)
            return _KERAS.sub("keras", f"{holder}.{node.attr.value}") if holder else ""
        if not isinstance(node, cst.Name):
            return ""
        binding = self.binding(node)
        value = binding and self.assigned_value(binding)
        if isinstance(value, cst.Attribute) and self.is_global(binding) and node not in find(value, cst.Name):
            return self.library_name(value)  # As in `layers = tf.keras.layers`.
        names = {_KERAS.sub("keras", name) for name in self.file_of(node).external_names(node)}
        name = names.pop() if len(names) == 1 else ""
        return "" if self._modules(name) or self._modules(name.rpartition(".")[0]) else name

    def bindings(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Return each assignment target, definition, parameter or import that gives a name its value."""
        if not isinstance(node, cst.Name | cst.Attribute):
            return []
        file = self.file_of(node)
        if isinstance(node, cst.Attribute) and code(node.value) == "self":
            return self.members(node.attr.value)
        found = file.bindings(node.value, node) if isinstance(node, cst.Name) else []
        module, _, name = file.imported_name(node).rpartition(".")
        if len(found) <= 1 and (homes := self._modules(module)):
            found = [binding for home in homes for binding in home.bindings(name, home.module)]
        if len(self.files) > 1 and any(map(self.is_global, found)):  # Another module can assign to it.
            found += [
                member
                for member in self.members(name or code(node))
                if isinstance(member, cst.Attribute) and code(member.value) != "self"
            ]
        return found

    def binding(self, node: cst.CSTNode) -> cst.CSTNode | None:
        """Return a name's binding if it has exactly one."""
        bindings = self.bindings(node)
        return bindings[0] if len(bindings) == 1 else None

    def uses(self, binding: cst.CSTNode) -> list[cst.BaseExpression]:
        """Return every expression that may read what a binding holds. Attributes are matched by name."""
        file = self.file_of(binding)
        label = binding.name if isinstance(binding, cst.FunctionDef | cst.ClassDef | cst.Param) else binding
        name = last_name(label)
        aliases = {alias.evaluated_alias for alias in self.nodes(cst.ImportAlias) if code(alias.name) == name}
        uses: list[cst.BaseExpression] = [
            variable
            for other in self.files
            for variable in other.variables(other.module)
            if variable.value in (name, *aliases) and other.is_read(variable)
            if binding in self.bindings(variable) or (other is not file and variable.value in aliases)
        ]
        is_member = binding in self.members(name or "")
        if is_member or (len(self.files) > 1 and self.is_global(binding)):
            uses += [
                attribute
                for attribute in self.nodes(cst.Attribute)
                if attribute.attr.value == name and self.file_of(attribute).is_read(attribute)
                if not self.library_name(attribute) and (is_member or code(attribute.value) != "self")
            ]
        return uses

    def assigned_value(self, target: cst.CSTNode) -> cst.BaseExpression | None:
        """Return the expression that is assigned to a target and to no other, as in `a, b = 1, 2`."""
        match parent := self.parent(target):
            case cst.AssignTarget() if isinstance(statement := self.parent(parent), cst.Assign):
                return statement.value if len(statement.targets) == 1 else None
            case cst.AnnAssign() if parent.target is target:
                return parent.value
            case cst.Element() if isinstance(targets := self.parent(parent), cst.Tuple):
                values = self.assigned_value(targets)
                if isinstance(values, cst.Tuple) and not any(find(self.parent(values), cst.StarredElement)):
                    pairs = dict(zip(targets.elements, values.elements, strict=False))
                    return pairs.get(parent, parent).value
        return None

    def is_global(self, binding: cst.CSTNode | None) -> bool:
        """Return whether a binding is outside every function."""
        return binding is not None and self.function_around(binding) is None

    def class_of(self, definition: cst.CSTNode) -> cst.ClassDef | None:
        """Return the class in whose body a method or a class attribute is defined."""
        outers = self.file_of(definition).ancestors(definition)
        owner = next((outer for outer in outers if isinstance(outer, (cst.ClassDef, *FUNCTIONS))), None)
        return owner if isinstance(owner, cst.ClassDef) else None

    def is_plain(self, owner: cst.ClassDef) -> bool:
        """Return whether a class's methods and attributes can be reached only by code that names them.

        That holds if it has no decorator, no base class but `tf.Module`, and its objects are never handed on.
        """
        bases = {self.library_name(base.value) for base in (*owner.bases, *owner.keywords)}
        if owner.decorators or not bases <= {"builtins.object", "tensorflow.Module"}:
            return False
        objects: list[cst.CSTNode] = [name for name in find(owner, cst.Name) if name.value == "self"]
        objects = [name for name in objects if self.file_of(name).is_read(name)]
        for use in self.uses(owner):
            instance = self.call_of(use) or use
            match self.parent(instance):
                case cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as name)]) if instance is not use:
                    objects += self.uses(name)
                case _:
                    objects.append(instance)
        return all(isinstance(self.parent(held), cst.Attribute) or self.call_of(held) for held in objects)

    def has_word(self, *words: str) -> bool:
        """Return whether a name or a string contains one of the words. Docstrings don't count."""
        texts = (node for node in self._file_of if isinstance(node, cst.Name | cst.SimpleString))
        return any(
            word in text.value and not isinstance(self.parent(text), cst.Expr)
            for text in texts
            for word in words
        )

    def quoted(self, node: cst.CSTNode) -> str:
        """Return a node's first line of code and its place, for a sentence in the report."""
        file = self.file_of(node)
        text = next(line.strip() for line in code(node).splitlines() if line.strip()[:1] not in ("", "#"))
        text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
        return f"`{text}` ({file.path.name}:{file.original_line_of(node)})"

    def members(self, name: str) -> list[cst.CSTNode]:
        """Return everything that gives any object an attribute of that name."""
        stores = [
            attribute
            for attribute in self.nodes(cst.Attribute)
            if attribute.attr.value == name and self.file_of(attribute).is_written(attribute)
        ]
        defined = [
            binding
            for owner in self.nodes(cst.ClassDef)
            for binding in self.file_of(owner).bindings(name, owner.body.body[0])
            if self.class_of(binding) is owner
        ]
        return [*stores, *defined]

    def _modules(self, dotted: str) -> list[SourceFile]:
        """Return the user's files that a module's name may refer to."""
        parts = tuple(dotted.lstrip(".").split("."))
        stems = {
            file: file.path.parent if file.path.stem == "__init__" else file.path.with_suffix("")
            for file in self.files
        }
        return [file for file, stem in stems.items() if stem.parts[-len(parts) :] == parts]


def _imported_files(file: SourceFile) -> Iterator[Path]:
    """Yield the files beside or above a source file that its import statements name."""
    for alias in find(file.module, cst.ImportAlias):
        package = getattr(file.parents[alias], "module", None)
        parts = [*(code(package).split(".") if package else ()), *alias.evaluated_name.split(".")]
        for folder in file.path.parents:
            for length in range(1, len(parts) + 1):
                stem = folder.joinpath(*parts[:length])
                with contextlib.suppress(OSError):
                    yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
            if not (folder / "__init__.py").exists():
                break
