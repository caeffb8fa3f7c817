"""Turns TensorFlow's cache keys, and the values passed to a function, into plain Argument trees."""

import enum
import itertools
import re
import types
import weakref
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tf_retracing.recorder.weak_table import SerialNumbers
from tf_retracing.recording import PER_REPLICA, VARARGS, Argument, Function, Kind, RaggedLayout, Shape

MAX_TEXT = 40
MAX_NODES = 2000
MAX_DEPTH = 30
_TENSOR_TYPES = {
    "TensorSpec": "Tensor",
    "BoundedTensorSpec": "Tensor",
    "EagerTensor": "Tensor",
    "ndarray": "Tensor",
    "RaggedTensorSpec": "RaggedTensor",
    "RaggedTensor": "RaggedTensor",
    "SparseTensorSpec": "SparseTensor",
    "SparseTensor": "SparseTensor",
}
_TOO_BIG = Argument(Kind.OPAQUE, "too large to record")


def show(value: object) -> str:
    """Describe a value briefly. Never call a user's __repr__, which could raise, hang or have effects."""
    kind: Any = type(value)
    if kind is int and value.bit_length() > 128:  # type: ignore[attr-defined]
        return "<a huge int>"
    if kind in (str, bytes):
        text = repr(value[: MAX_TEXT + 1])  # type: ignore[index]
    elif value is None or kind in (bool, int, float, complex) or (kind is range and _is_small(value)):
        text = repr(value)
    elif issubclass(kind, enum.Enum):
        text = f"{kind.__name__}.{vars(value).get('_name_')}"
    elif kind is types.FunctionType:
        text = f"<function {value.__name__.strip('<>')}>"  # type: ignore[attr-defined]
    else:
        text = f"<{kind.__name__}>"
    return shorten(text)


def _is_small(numbers: Any) -> bool:
    return all(number.bit_length() <= 128 for number in (numbers.start, numbers.stop, numbers.step))


def shorten(text: str) -> str:
    """Cut a text to MAX_TEXT characters."""
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 3] + "..."


class ArgumentReader:
    """Builds Argument trees. Equal nodes are shared, so an argument that never changes costs no memory."""

    def __init__(self) -> None:
        self._serials = SerialNumbers()
        self._newest: dict[int, weakref.ref[object]] = {}
        self._shared: dict[Argument, Argument] = {}

    def from_key(self, function_type: Any, function: Function) -> Argument:
        """Describe the FunctionType under which TensorFlow looked for a graph."""
        named = {name: parameter.type_constraint for name, parameter in function_type.parameters.items()}
        if list(named) == ["args_kwargs"]:  # TensorFlow 2.11 keeps all the arguments in one parameter.
            args, kwargs = named["args_kwargs"].components
            return self.from_call(args.components, kwargs.mapping, function)
        if function.is_forwarded:
            return self.from_call(_pop_varargs(named, "args"), named, function)
        if function.varargs:
            named[function.varargs] = _pop_varargs(named, function.varargs)
        return self._parameters(named)

    def from_call(self, args: Sequence[Any], kwargs: Mapping[str, Any], function: Function) -> Argument:
        """Describe the arguments of a call, under their parameters' names."""
        named = dict(zip(function.positional, args, strict=False))
        if function.varargs or len(args) > len(named):
            named[function.varargs or "args"] = _Varargs(args[len(named) :])
        return self._parameters({**named, **kwargs})

    def from_value(self, value: Any) -> Argument:
        """Describe one value, or the trace type that stands for it in a cache key."""
        return self._node(value, itertools.count(), 0)

    def _parameters(self, named: Mapping[str, Any]) -> Argument:
        # Each parameter has its own allowance of nodes, so a huge one can't hide the next.
        children = tuple((shorten(name), self.from_value(value)) for name, value in named.items())
        text = shorten(f"({', '.join(sorted(named))})")
        return self._share(Argument(Kind.CONTAINER, "call", text, _digest_of_keys(named), children=children))

    def _share(self, node: Argument) -> Argument:
        return self._shared.setdefault(node, node)

    def _node(self, value: Any, nodes: "itertools.count[int]", depth: int) -> Argument:
        if depth > MAX_DEPTH:
            return _TOO_BIG
        if type(value).__name__ == "TensorSpec":  # This is by far the commonest type, so it is tried first.
            return self._share(_tensor(value, "Tensor"))
        container = _as_container(value)
        if container is None:
            return self._share(self._leaf(value))
        node, items = container
        allowed = itertools.takewhile(lambda _: next(nodes) < MAX_NODES, items)
        children = tuple((step, self._node(item, nodes, depth + 1)) for step, item in allowed)
        return self._share(node._replace(children=children))

    def _leaf(self, value: Any) -> Argument:
        name = _tensorflow_type(value)
        if name == "Reference":
            return self.from_value(value.base)
        if name == "Literal":
            return _literal(value.value, value._value_hash)
        if name == "Weakref":
            return self._object(value._ref(), value._ref_hash)
        if name == "NoneTensorSpec":
            return _literal(None, hash(None))
        if name in _TENSOR_TYPES:
            return _tensor(value, _TENSOR_TYPES[name])
        if name in ("VariableSpec", "ResourceVariable"):
            shape, dtype = _shape(value.shape), value.dtype.name
            digest = hash((getattr(value, "alias_id", None), value.trainable))
            return Argument(Kind.VARIABLE, "Variable", f"<{dtype} variable {shape}>", digest, shape, dtype)
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return _literal(value, hash(value))
        is_trace_type = hasattr(type(value), "is_subtype_of")
        return Argument(
            Kind.OPAQUE, type(value).__name__, show(value), hash(value) if is_trace_type else None
        )

    def _object(self, value: object, value_hash: int) -> Argument:
        """Describe an object that a cache key refers to weakly."""
        if value is None:  # The object has died since it was traced.
            return Argument(Kind.OBJECT, "object", "<a deleted object>")
        # TensorFlow treats an object as the same as an equal one that it traced, while that one is alive.
        equal = self._newest[value_hash]() if value_hash in self._newest else None
        if equal is None or (equal is not value and equal != value):
            equal, self._newest[value_hash] = value, weakref.ref(value)
        serial = self._serials.of(equal)
        if issubclass(type(value), enum.Enum):
            return Argument(Kind.VALUE, type(value).__name__, show(value), serial)
        is_model = any(_is_model_class(base) for base in type(value).__mro__)
        return Argument(
            Kind.OBJECT, type(value).__name__, f"{show(value)} #{serial}", serial, is_model=is_model
        )


class _Varargs(tuple[Any, ...]):
    """The tuple that a function's *args collects."""


def _is_model_class(kind: type) -> bool:
    is_tensorflows = str(kind.__module__).startswith(("tensorflow.", "keras.", "tf_keras."))
    return is_tensorflows and kind.__name__ in ("Layer", "Module")


def _pop_varargs(named: dict[str, Any], varargs: str) -> _Varargs:
    """Remove and return the items of *args, which TensorFlow names args_0, args_1 and so on."""
    return _Varargs(named.pop(name) for name in list(named) if re.fullmatch(rf"{varargs}_\d+", name))


def _digest_of_keys(keys: Iterable[object]) -> int:
    """Hash a set of keys in the same way in every process, so that workers' calls can be compared.

    Python's own hash of a string differs between processes.
    """
    return hash(frozenset(zlib.crc32(ascii(key).encode()) if type(key) is str else key for key in keys))


def _tensorflow_type(value: object) -> str | None:
    """Return the name of a value's class, if TensorFlow or NumPy defines that class."""
    kind = type(value)
    return kind.__name__ if str(kind.__module__).startswith(("tensorflow", "numpy")) else None


def _literal(value: object, value_hash: int) -> Argument:
    by_identity = value is not None and type(value).__hash__ is object.__hash__
    if by_identity:
        return Argument(Kind.OBJECT, type(value).__name__, f"{show(value)} at {id(value):#x}", value_hash)
    return Argument(Kind.VALUE, type(value).__name__, show(value), value_hash)


def _shape(shape: Any) -> Shape:
    if isinstance(shape, tuple):
        return shape
    return None if shape.rank is None else tuple(shape.as_list())


def _tensor(value: Any, type_name: str) -> Argument:
    layout = None
    if type_name == "RaggedTensor":
        splits = getattr(value, "row_splits_dtype", None) or value.row_splits.dtype
        layout = RaggedLayout(value.ragged_rank, splits.name)
    return Argument(Kind.TENSOR, type_name, shape=_shape(value.shape), dtype=value.dtype.name, ragged=layout)


_Container = tuple[Argument, Iterable[tuple[str, Any]]]


def _as_container(value: Any) -> _Container | None:
    """Return a container's node, without children, and its items. Return None for any other value.

    The value may be a real container, or the trace type that stands for one.
    """
    name, kind = _tensorflow_type(value), type(value)
    if name == "List":
        return _sequence("list", value.components_tuple.components)
    if name == "Tuple":
        return _sequence("tuple", value.components)
    if name == "Dict":
        return _mapping(value.mapping)
    if name in ("NamedTuple", "Attrs"):
        named = getattr(value, "named_attributes", value)
        fields = zip(named.attribute_names, named.attributes.components, strict=True)
        return _named_fields(named.type_name, fields, is_named_tuple=name == "NamedTuple")
    if name == "CustomNestTraceType":
        node, items = _sequence(value.value_type.__name__, value.components)
        return node._replace(digest=hash(value.metadata)), items
    if name in ("DatasetSpec", "IteratorSpec"):
        element = value._element_spec
        return _named_fields(name.removesuffix("Spec"), [("element_spec", element)])
    if name == "PerReplicaSpec":
        return _named_fields(PER_REPLICA, [("values", tuple(value._value_specs))])
    if hasattr(kind, "_tf_extension_type_fields"):
        items = [(field.name, getattr(value, field.name)) for field in value._tf_extension_type_fields()]
        return _named_fields(kind.__name__.removesuffix(".Spec"), items)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return _named_fields(kind.__name__, zip(value._fields, value, strict=True), is_named_tuple=True)
    if kind is _Varargs:
        return _sequence(VARARGS, value)
    if issubclass(kind, (list, tuple)):
        return _sequence("list" if issubclass(kind, list) else "tuple", value)
    if issubclass(kind, dict):
        return _mapping(value)
    return None


def _sequence(type_name: str, items: Sequence[Any]) -> _Container:
    steps = ((f"[{index}]", item) for index, item in enumerate(items))
    return Argument(Kind.CONTAINER, type_name, f"{type_name} of {len(items)}", len(items)), steps


def _mapping(mapping: Mapping[Any, Any]) -> _Container:
    keys = [show(key) for key in mapping]
    text = shorten(f"{{{', '.join(keys[:MAX_TEXT])}}}")
    steps = ((f"[{key}]", item) for key, item in zip(keys, mapping.values(), strict=True))
    return Argument(Kind.CONTAINER, "dict", text, _digest_of_keys(mapping)), steps


def _named_fields(
    type_name: str, fields: Iterable[tuple[str, Any]], *, is_named_tuple: bool = False
) -> _Container:
    node = Argument(Kind.CONTAINER, type_name, shorten(type_name), is_named_tuple=is_named_tuple)
    return node, ((f".{shorten(name)}", item) for name, item in fields)
