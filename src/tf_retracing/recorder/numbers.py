"""Finds which dtype a changing Python number takes in a graph, and whether it could be a tensor."""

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

# Only these traces are searched. A counter's first values, 0 and 1, are constants of any graph.
_FIRST_SAMPLED, _LAST_SAMPLED = 3, 5
_PYTHON_CALLS = ("str", "repr", "format", "round", "isinstance", "np", "numpy", "math", "random")


class NumberFinder:
    """Looks for one function's numbers among the constants of a few of its graphs."""

    def __init__(self) -> None:
        self._traces = 0
        self._earlier: set[Constant] = set()

    def uses(self, concrete: Any, code: CodeType | None, build: Build) -> tuple[NumberUse, ...]:
        """Return how a new trace used the numbers and strings among its arguments."""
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
        # A constant that the last graph had too, such as an axis, equals the number only by chance.
        new, self._earlier = constants - self._earlier, constants if self._traces < _LAST_SAMPLED else set()
        if self._traces < _FIRST_SAMPLED:
            return ()
        floats = tuple(sorted({constant.dtype.name for constant in constants if constant.dtype.kind == "f"}))
        return tuple(
            NumberUse(
                path,
                tuple(sorted({constant.dtype.name for constant in new if _holds(constant, values)})),
                floats,
                _syntax(code, path) if code else (),
            )
            for path, values in changed.items()
        )


def _numbers(path: str, node: Argument) -> Iterator[tuple[str, list[float]]]:
    """Yield the path and the values of each number in an argument. A list of numbers is yielded whole."""
    leaves = [child for _, child in node.children] if node.type_name in ("list", "tuple") else [node]
    if leaves and all(leaf.type_name in ("int", "float") for leaf in leaves):
        yield path, [float(leaf.text) for leaf in leaves]
    else:
        for step, child in node.children:
            yield from _numbers(path + step, child)


def _holds(constant: Constant, values: list[float]) -> bool:
    """Return whether a constant contains all these values, allowing for its dtype's rounding."""
    _, dtype, found = constant
    rounding = 10.0 ** -(dtype.itemsize * 1.5) if dtype.kind == "f" else 0
    return all(any(abs(item - value) <= rounding * abs(value) for item in found) for value in values)


@functools.lru_cache(maxsize=256)
def _syntax(code: CodeType, path: str) -> tuple[Syntax, ...]:
    """Return the ways in which a function's source uses the argument at `path`."""
    found: set[Syntax] = set()
    with contextlib.suppress(OSError, SyntaxError):  # There may be no source, or only part of a line.
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
        parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        for node in parents:
            if isinstance(node, ast.Name | ast.Subscript | ast.Attribute) and ast.unparse(node) == path:
                found.update(_uses(node, parents))
    return tuple(sorted(found, key=lambda use: use.value))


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
