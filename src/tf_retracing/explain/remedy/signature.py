"""Writes an `input_signature` that accepts every call that was seen."""

from collections.abc import Sequence

from tf_retracing.explain.builds import calls_of
from tf_retracing.recording import Argument, Build, Function, Kind

_MAX_LENGTH = 2000


class _InexpressibleError(Exception):
    """No signature fits: a signature holds only tensors, in lists, tuples and dicts that never change."""


def calls_to_accept(function: Function, culprits: Sequence[Build], builds: Sequence[Build]) -> list[Argument]:
    """Return the calls that a signature must accept.

    For a function of the user's, these are all its calls, whether culprits or not. For a library's function,
    they are only the culprits, since different functions of a library may share a definition.
    """
    own = [build for build in builds if function.source and build.function.definition == function.definition]
    return list(dict.fromkeys(calls_of([*culprits, *own])))


def input_signature(function: Function, calls: Sequence[Argument]) -> str | None:
    """Return the source of a signature that accepts all the calls, or None if there can be none."""
    if not calls or len({call.digest for call in calls}) > 1:
        return None
    parameters = [dict(call.children) for call in calls]
    values = {name: [call[name] for call in parameters] for name in parameters[0]}
    defaults = dict(function.defaults)
    # A parameter may be left out if it always had its default and nothing after it is needed.
    needed = [name for name, nodes in values.items() if any(node != defaults.get(name) for node in nodes)]
    if any(name not in function.positional and name != function.varargs for name in needed):
        return None
    names = list(function.positional)
    while names and names[-1] not in needed:
        names.pop()
    try:
        specs = [_spec(values.get(name, [])) for name in names]
        if function.varargs in needed:
            specs += [spec for _, spec in _items(values[function.varargs])]
    except _InexpressibleError:
        return None
    text = f"[{', '.join(specs)}]"
    return text if len(text) <= _MAX_LENGTH else None


def _spec(nodes: Sequence[Argument]) -> str:
    if len({(node.kind, node.type_name, node.dtype, node.digest, node.ragged) for node in nodes}) != 1:
        raise _InexpressibleError
    node = nodes[0]
    if node.kind is Kind.TENSOR:
        return _tensor_spec(nodes)
    if node.kind is not Kind.CONTAINER:
        raise _InexpressibleError
    items = _items(nodes)
    specs = ", ".join(spec for _, spec in items)
    if node.type_name == "list":
        return f"[{specs}]"
    if node.type_name == "tuple":
        return f"({specs},)" if len(items) == 1 else f"({specs})"
    if node.type_name == "dict" and not any(step.endswith((">]", "...]")) for step, _ in items):
        return "{" + ", ".join(f"{step[1:-1]}: {spec}" for step, spec in items) + "}"
    if node.is_named_tuple:
        return f"{node.type_name}({specs})"
    raise _InexpressibleError


def _items(nodes: Sequence[Argument]) -> list[tuple[str, str]]:
    children = [dict(node.children) for node in nodes]
    if any(items.keys() != children[0].keys() for items in children):
        raise _InexpressibleError
    return [(step, _spec([items[step] for items in children])) for step in children[0]]


def _tensor_spec(nodes: Sequence[Argument]) -> str:
    node = nodes[0]
    shapes = [node.shape for node in nodes if node.shape is not None]
    shape = None
    if len(shapes) == len(nodes) and len(set(map(len, shapes))) == 1:
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    layout = ""
    if node.ragged:
        ragged_rank, splits = node.ragged
        layout = f", ragged_rank={ragged_rank}" + (
            "" if splits == "int64" else f", row_splits_dtype=tf.{splits}"
        )
    return f"tf.{node.type_name}Spec({shape}, tf.{node.dtype}{layout})"
