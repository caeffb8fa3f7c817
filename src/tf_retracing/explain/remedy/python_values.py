"""Works out which tensor a Python number, string or list would become."""

from collections.abc import Iterator, Mapping, Sequence

from tf_retracing.explain.changes import SEQUENCES, Variation
from tf_retracing.explain.remedy.actions import AsTensor, ByHand
from tf_retracing.recording import Argument, Build, Kind, NumberUse, Syntax

_OTHER_DTYPES = {"str": "string", "bytes": "string", "bool": "bool", "complex": "complex128"}


def action_for(change: Variation, builds: Sequence[Build]) -> AsTensor | ByHand:
    """Return the action for a Python value that changes: pass a tensor, unless that can't work."""
    path, seen = change.path, set(_leaf_types(change.nodes))
    types = seen - {"NoneType"} if any(node.type_name == "NoneType" for node in change.nodes) else seen
    uses = [use for build in builds for use in build.number_uses if use.path == path]
    syntax = {construct for use in uses for construct in use.syntax}
    if any(build.parent and build.parent.function is build.function for build in builds):
        return ByHand(
            "Move the recursion into a plain function with no decorator, and call that from the tf.function. "
            f"With a tensor for {path}, the recursion would never end.",
            "It calls itself, and with a tensor the recursion would never end.",
        )
    if not (types <= {"int", "float"} or (len(types) == 1 and types <= set(_OTHER_DTYPES))):
        return ByHand(
            f"Pass the contents of {path} as tensors, or keep it to a few values.",
            f"{path} takes values that no one tensor can hold: {', '.join(sorted(types))}.",
        )
    dtypes = tuple(_dtypes_met(uses, types))
    if Syntax.INDEX in syntax and types == {"str"}:
        obstacle = f"{path} is used as a key, which a tensor can't be."
        return ByHand(
            f"{obstacle} Leave it as it is, which costs one trace for each of its values.", obstacle
        )
    if Syntax.INDEX in syntax and not dtypes:
        obstacle = f"{path} indexes something of Python's, which a tensor can't."
        return ByHand(f"{obstacle} Do that part before the call, and pass its result as a tensor.", obstacle)
    return AsTensor(
        path,
        frozenset(types),
        dtypes,
        is_list=any(node.type_name in SEQUENCES for node in change.nodes),
        is_ragged=None in map(list_shape, change.nodes),
        may_be_none=types != seen,
        is_used_by_python=Syntax.PYTHON_ONLY in syntax,
    )


def _dtypes_met(uses: Sequence[NumberUse], types: set[str]) -> list[str]:
    """Return the dtypes that the graphs gave the value, integers first, or none if they are unknown."""
    if others := types - {"int", "float"}:
        return [_OTHER_DTYPES[others.pop()]]
    # An unrelated constant may equal the value in one graph, but hardly in all of them.
    met = set.intersection(*(set(use.dtypes) for use in uses)) if uses else set()
    floats = {dtype for dtype in met if "float" in dtype}
    if not floats and ("float" in types or any(Syntax.FRACTIONAL in use.syntax for use in uses)):
        # Python did arithmetic with the value, so only the result is among the graph's constants.
        floats = {dtype for use in uses for dtype in use.float_dtypes}
        floats = floats if len(floats) == 1 else set()
    integers = set() if "float" in types else {dtype for dtype in met if "int" in dtype}
    return [*sorted(integers), *sorted(floats, reverse=True)]


def _leaf_types(nodes: Sequence[Argument]) -> Iterator[str]:
    for node in nodes:
        if node.type_name in SEQUENCES:
            yield from _leaf_types([child for _, child in node.children])
        else:
            yield node.type_name


def list_shape(node: Argument) -> tuple[int, ...] | None:
    """Return the shape of the tensor that a list would become, or None if its rows differ."""
    if node.type_name not in SEQUENCES:
        return ()
    row, *others = {list_shape(child) for _, child in node.children} or {()}
    return None if others or row is None else (len(node.children), *row)


def with_tensors(calls: Sequence[Argument], dtypes: Mapping[str, str]) -> Sequence[Argument]:
    """Return the calls with the argument at each path replaced by a tensor of the given dtype."""
    for path, dtype in dtypes.items():
        calls = [_with_tensor(call, path, dtype) for call in calls]
    return calls


def _with_tensor(node: Argument, path: str, dtype: str) -> Argument:
    if not path and node.kind is Kind.TENSOR:
        return node._replace(dtype=dtype)
    if not path:
        return Argument(Kind.TENSOR, "Tensor", shape=list_shape(node), dtype=dtype)
    children = (
        (step, _with_tensor(child, path.removeprefix(step), dtype) if path.startswith(step) else child)
        for step, child in node.children
    )
    return node._replace(children=tuple(children))
