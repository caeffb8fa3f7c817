"""Finds out which dtype a changing Python number meets, and whether it could be a tensor at all."""

import ast
import contextlib
import functools
import inspect
import textwrap
from collections.abc import Iterator
from types import CodeType
from typing import Any

from tf_retracing.recorder.graph_facts import small_constants
from tf_retracing.recording import Argument, NumberUse, Syntax

_PYTHON_CALLS = ("str", "repr", "format", "round", "isinstance", "np", "numpy", "math", "random")


def number_uses(
    concrete: Any, code: CodeType | None, now: Argument, before: Argument
) -> tuple[NumberUse, ...]:
    earlier = dict(_numbers("", before))
    changed = {path: values for path, values in _numbers("", now) if earlier.get(path) != values}
    if not changed:
        return ()
    constants = list(small_constants(concrete))
    floats = tuple(sorted({array.dtype.name for array in constants if array.dtype.kind == "f"}))
    return tuple(
        NumberUse(
            path,
            tuple(sorted({array.dtype.name for array in constants if _holds(array, values)})),
            floats,
            _syntax(code, path) if code else (),
        )
        for path, values in changed.items()
    )


def _numbers(path: str, node: Argument) -> Iterator[tuple[str, list[float]]]:
    """Each number, and each list of numbers as a whole."""
    leaves = [child for _, child in node.children] if node.type_name in ("list", "tuple") else [node]
    if leaves and all(leaf.type_name in ("int", "float") for leaf in leaves):
        yield path, [float(leaf.text) for leaf in leaves]
    else:
        for step, child in node.children:
            yield from _numbers(path + step, child)


def _holds(array: Any, values: list[float]) -> bool:
    found = array.ravel().tolist()
    rounding = 10.0 ** -(array.dtype.itemsize * 1.5) if array.dtype.kind == "f" else 0
    return all(any(abs(each - value) <= rounding * abs(value) for each in found) for value in values)


@functools.lru_cache(maxsize=256)
def _syntax(code: CodeType, path: str) -> tuple[Syntax, ...]:
    found: set[Syntax] = set()
    with contextlib.suppress(OSError, SyntaxError):  # There may be no source, or only part of a line.
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
        parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        for node in parents:
            if isinstance(node, ast.Name | ast.Subscript | ast.Attribute) and ast.unparse(node) == path:
                found.update(_uses(node, parents))
    return tuple(sorted(found, key=lambda each: each.value))


def _uses(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Iterator[Syntax]:
    """Follow a number outwards through arithmetic, to whatever takes the result."""
    match parent := parents[node]:
        case ast.BinOp(left, operator, right):
            other = right if left is node else left
            if isinstance(other, ast.List | ast.Tuple) or _is_constant(other, str):
                yield Syntax.PYTHON_ONLY
                return
            if isinstance(operator, ast.Div) or _is_constant(other, float):
                yield Syntax.FRACTIONAL
            yield from _uses(parent, parents)
        case ast.UnaryOp() | ast.Tuple():
            yield from _uses(parent, parents)
        case ast.Slice():
            yield Syntax.INDEX
        case ast.Subscript(slice=index) if index is node:
            yield Syntax.INDEX
        case ast.FormattedValue():
            yield Syntax.PYTHON_ONLY
        case ast.Call(callee):
            names = ast.unparse(callee).split(".")
            in_comprehension = names == ["range"] and isinstance(parents[parent], ast.comprehension)
            if names[0] in _PYTHON_CALLS or names[-1] == "format" or in_comprehension:
                yield Syntax.PYTHON_ONLY


def _is_constant(node: ast.AST, kind: type) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, kind)
