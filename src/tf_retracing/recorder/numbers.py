"""Finds out which dtype a changing Python number meets, and whether it could be a tensor at all."""

import ast
import contextlib
import functools
import inspect
import textwrap
from collections.abc import Iterator
from types import CodeType
from typing import Any

from tf_retracing.recorder.graph_facts import Constant, small_constants
from tf_retracing.recording import Argument, Build, NumberUse, Syntax

# The traces that are searched. The first values, 0 and 1, are in any graph.
_FIRST_SAMPLED, _LAST_SAMPLED = 3, 5
_PYTHON_CALLS = ("str", "repr", "format", "round", "isinstance", "np", "numpy", "math", "random")


class NumberFinder:
    """Looks for one function's numbers among the constants of a few of its graphs."""

    def __init__(self) -> None:
        self._traces = 0
        self._earlier: set[Constant] = set()

    def uses(self, concrete: Any, code: CodeType | None, build: Build) -> tuple[NumberUse, ...]:
        self._traces += 1
        return (*self._text_uses(code, build), *self._number_uses(concrete, code, build))

    def _text_uses(self, code: CodeType | None, build: Build) -> Iterator[NumberUse]:
        """Yield what the source does with each string, which has one dtype and so needs no search."""
        if code and build.arguments and self._traces <= _LAST_SAMPLED:
            for path, argument in build.arguments.children:
                if argument.type_name == "str" and (syntax := _syntax(code, path)):
                    yield NumberUse(path, (), (), syntax)

    def _number_uses(self, concrete: Any, code: CodeType | None, build: Build) -> tuple[NumberUse, ...]:
        if self._traces > _LAST_SAMPLED or not (build.arguments and build.previous):
            return ()
        before = dict(_numbers("", build.previous))
        changed = {
            path: values for path, values in _numbers("", build.arguments) if before.get(path) != values
        }
        if not changed:
            return ()
        constants = set(small_constants(concrete))
        # One that the last graph had too, such as an axis, equals the number only by chance.
        new, self._earlier = constants - self._earlier, constants if self._traces < _LAST_SAMPLED else set()
        if self._traces < _FIRST_SAMPLED:
            return ()
        floats = tuple(sorted({each.dtype.name for each in constants if each.dtype.kind == "f"}))
        return tuple(
            NumberUse(
                path,
                tuple(sorted({each.dtype.name for each in new if _holds(each, values)})),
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


def _holds(constant: Constant, values: list[float]) -> bool:
    _, dtype, found = constant
    rounding = 10.0 ** -(dtype.itemsize * 1.5) if dtype.kind == "f" else 0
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
