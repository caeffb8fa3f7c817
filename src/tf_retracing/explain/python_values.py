"""The tensor that a Python number, string or list would become."""

from collections.abc import Iterator, Sequence

from tf_retracing.explain.changes import SEQUENCES
from tf_retracing.recording import Argument, Build, Kind, NumberUse, Syntax

OTHER_DTYPES = {"str": "string", "bytes": "string", "bool": "bool", "complex": "complex128"}


def uses_of(path: str, builds: Sequence[Build]) -> list[NumberUse]:
    return [use for build in builds for use in build.number_uses if use.path == path]


def dtypes_met(uses: Sequence[NumberUse], types: set[str]) -> list[str]:
    """The dtypes that the graphs gave the value, integers first. Empty if they don't show."""
    if others := types - {"int", "float"}:
        return [OTHER_DTYPES.get(others.pop(), "")] if len(types) == 1 else []
    # Another constant may have the same value in one graph, but hardly in several.
    met = set.intersection(*(set(use.dtypes) for use in uses)) if uses else set()
    floats = {dtype for dtype in met if "float" in dtype}
    if not floats and ("float" in types or any(Syntax.FRACTIONAL in use.syntax for use in uses)):
        # Python did arithmetic with it, and the result is among the graph's constants.
        floats = {dtype for use in uses for dtype in use.float_dtypes}
        floats = floats if len(floats) == 1 else set()
    integers = set() if "float" in types else {dtype for dtype in met if "int" in dtype}
    return [*sorted(integers), *sorted(floats, reverse=True)]


def leaf_types(nodes: Sequence[Argument]) -> Iterator[str]:
    for node in nodes:
        if node.type_name in SEQUENCES:
            yield from leaf_types([child for _, child in node.children])
        else:
            yield node.type_name


def list_shape(node: Argument) -> tuple[int, ...] | None:
    """That of the tensor that a list would become, or None if its rows differ."""
    if node.type_name not in SEQUENCES:
        return ()
    row, *others = {list_shape(child) for _, child in node.children} or {()}
    return None if others or row is None else (len(node.children), *row)


def with_tensor(node: Argument, path: str, dtype: str) -> Argument:
    if not path and node.kind is Kind.TENSOR:
        return node._replace(dtype=dtype)
    if not path:
        return Argument(Kind.TENSOR, "Tensor", shape=list_shape(node), dtype=dtype)
    children = (
        (step, with_tensor(child, path.removeprefix(step), dtype) if path.startswith(step) else child)
        for step, child in node.children
    )
    return node._replace(children=tuple(children))
