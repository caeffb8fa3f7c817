"""Tells the code that a program could run, with any input, from the rest of a package that it imports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import libcst as cst

from tf_retracing.fix.source import SourceFile
from tf_retracing.fix.source.file import find, last_name

_PLAIN_DECORATORS = ("function", "custom_gradient", "dataclass", "cache", "lru_cache", "contextmanager")
Statement = tuple[SourceFile, cst.BaseStatement]


def reachable_statements(files: Sequence[SourceFile]) -> list[Statement]:
    """Of each file's top level. A function or a class is left out only if no reachable code names it."""
    waiting: dict[str, list[Statement]] = defaultdict(list)
    reached: list[Statement] = []
    for file in files:
        looks_names_up = any(word in file.content for word in (b"__main__", b"globals()"))
        for statement in file.module.body:
            if (
                not isinstance(statement, cst.FunctionDef | cst.ClassDef)
                or looks_names_up
                or _registers_itself(statement)
            ):
                reached.append((file, statement))
            else:
                waiting[statement.name.value].append((file, statement))
    for _, code_reached in reached:
        for name in _names_in(code_reached):
            reached += waiting.pop(name, [])
    return reached


def _registers_itself(definition: cst.FunctionDef | cst.ClassDef) -> bool:
    """As a command or a handler does through its decorator, and a test through its name."""
    decorators = [each.decorator for each in definition.decorators]
    names = [last_name(each.func if isinstance(each, cst.Call) else each) for each in decorators]
    is_test = "test" in definition.name.value.lower()
    return is_test or any(name not in _PLAIN_DECORATORS for name in names)


def _names_in(statement: cst.BaseStatement) -> Iterator[str]:
    """Importing a name doesn't run it, and a string may be given to getattr."""
    imported = {
        name
        for alias in find(statement, cst.ImportAlias)
        if not alias.asname
        for name in find(alias, cst.Name)
    }
    names = [name.value for name in find(statement, cst.Name) if name not in imported]
    if names[:1] != ["__all__"]:
        yield from names
        yield from (text.raw_value for text in find(statement, cst.SimpleString))
