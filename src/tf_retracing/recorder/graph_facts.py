"""Reads facts from a traced graph. `concrete` is always a ConcreteFunction."""

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_SMALL_CONSTANT = 8  # The most elements in a small constant. A number may become part of a shape or a slice.
_XLA = "_XlaMustCompile"
_SEED = re.compile(r"seed_generator_state|StateVar")
_RANDOM_OPERATION = re.compile(r"Random|Multinomial|(Parameterized)?TruncatedNormal|\w+CandidateSampler")


class Constant(NamedTuple):
    """A small numeric constant in a graph."""

    name: str
    dtype: Any  # A NumPy dtype.
    values: tuple[float, ...]


def captured_variables(concrete: Any) -> frozenset[int]:
    """Return the identifiers of the variables and other resources that a graph captures."""
    # Random generators are left out: a new one, such as a sampler's, doesn't mean a different model.
    seeds = {id(variable.handle) for variable in concrete.graph.variables if _SEED.search(variable.name)}
    captures = concrete.graph.external_captures
    return frozenset(tensor._id for tensor in captures if _is_resource(tensor) and id(tensor) not in seeds)


def count_operations(concrete: Any) -> int:
    """Count the operations of a graph, and of each function, branch and loop body inside it."""
    nested = sum(len(definition.node_def) for definition in called_definitions(concrete))
    return len(concrete.graph.get_operations()) + nested


def architecture(concrete: Any) -> int:
    """Return a digest that is equal for two graphs that differ only in their variables' values."""
    # Small float constants are settings, such as a dropout rate.
    settings = frozenset(value for _, proto in _small_protos(concrete) for value in proto.float_val)
    shapes = sorted(variable.shape.as_list() for variable in concrete.graph.variables)
    return hash((_operation_types(concrete), settings, str(shapes)))


def used_variables(concrete: Any, inputs: Iterable[Any]) -> Iterator[Any]:
    """Yield the variables that a graph captures, and those among its inputs."""
    yield from concrete.graph.variables
    yield from (value for value in inputs if isinstance(value, sys.modules["tensorflow"].Variable))


def has_random_stream(concrete: Any) -> bool:
    """Return whether a graph has a stateful random operation, whose numbers depend on its earlier runs."""
    return any(map(_RANDOM_OPERATION.match, _operation_types(concrete)))


def seeded_streams(concrete: Any) -> frozenset[int]:
    """Return a digest of each seeded random operation's seeds. Every new graph restarts such a stream."""
    own = (op.node_def for op in concrete.graph.get_operations() if _RANDOM_OPERATION.match(op.type))
    nested = (node for node in _nested_nodes(concrete) if _RANDOM_OPERATION.match(node.op))
    # XLA keeps one stream for the process, whatever an operation's seeds.
    nodes = own if _calls_xla(concrete) else (*own, *nested)
    seeds = ((node.attr["seed"].i, node.attr["seed2"].i) for node in nodes if "seed" in node.attr)
    return frozenset(hash(pair) for pair in seeds if any(pair))


def called_definitions(concrete: Any) -> Iterator[Any]:
    """Yield the FunctionDef of each function, branch and loop body inside a graph."""
    for function in concrete.graph._functions.values():
        yield getattr(function, "cached_definition", None) or function.definition


def uses_xla(concrete: Any) -> bool:
    """Return whether a graph, or any that it calls, has jit_compile=True."""
    return is_compiled_whole(concrete) or _calls_xla(concrete)


def is_compiled_whole(concrete: Any) -> bool:
    """Return whether the graph itself has jit_compile=True."""
    return _must_compile(concrete._attrs)


def is_auto_clustering() -> bool:
    """Return whether TensorFlow may hand parts of any graph to XLA."""
    flags = os.environ.get("TF_XLA_FLAGS")
    by_flag = flags and re.search(r"--tf_xla_auto_jit=(?!0|-1)", flags)
    return bool(by_flag or sys.modules["tensorflow.python.eager.context"].context()._optimizer_jit)


def _calls_xla(concrete: Any) -> bool:
    return any(_must_compile(definition.attr) for definition in called_definitions(concrete))


def _must_compile(attributes: Any) -> bool:
    return _XLA in attributes and attributes[_XLA].b


def has_constant_of(concrete: Any, elements: int) -> bool:
    """Return whether a graph has a constant with exactly this many elements."""
    return any(constant.outputs[0].shape.num_elements() == elements for constant in _constants(concrete))


def small_constants(concrete: Any) -> Iterator[Constant]:
    """Yield the numeric scalars and short vectors in a graph."""
    for name, proto in _small_protos(concrete):
        if (array := sys.modules["tensorflow"].make_ndarray(proto)).dtype.kind in "iuf":
            yield Constant(name, array.dtype, tuple(array.ravel().tolist()))


def sizing_parameters(concrete: Any) -> tuple[str, ...]:
    """Return the parameters that are integer tensors whose values decide the shape of another tensor."""
    passed = concrete.graph.inputs[: len(concrete.graph.inputs) - len(concrete.graph.internal_captures)]
    names = (tensor.op.get_attr("_user_specified_name").decode() for tensor in passed if _sets_a_size(tensor))
    return tuple(dict.fromkeys(names))


def _sets_a_size(tensor: Any) -> bool:
    """Return whether a tensor leads, by arithmetic, to a result with more unknown sizes than its inputs."""
    pending = [tensor]
    seen: set[object] = set()
    while pending:
        number = pending.pop()
        is_sized_integer = number.dtype.is_integer and not _unknown_sizes(number)
        if not is_sized_integer or number.shape.num_elements() > _SMALL_CONSTANT:
            continue
        for operation in set(number.consumers()) - seen:
            seen.add(operation)
            results = [out for out in operation.outputs if out.dtype.name not in ("resource", "variant")]
            if max(map(_unknown_sizes, results), default=0) > max(map(_unknown_sizes, operation.inputs)):
                return True
            pending += results
    return False


def _unknown_sizes(tensor: Any) -> float:
    return math.inf if tensor.shape.rank is None else tensor.shape.as_list().count(None)


def _operation_types(concrete: Any) -> frozenset[str]:
    own = (operation.type for operation in concrete.graph.get_operations())
    return frozenset([*own, *(node.op for node in _nested_nodes(concrete))])


def _small_protos(concrete: Any) -> Iterator[tuple[str, Any]]:
    for node in _nested_nodes(concrete):
        if node.op == "Const":
            proto = node.attr["value"].tensor
            if math.prod(dimension.size for dimension in proto.tensor_shape.dim) <= _SMALL_CONSTANT:
                yield node.name, proto
    for constant in _constants(concrete):
        if constant.outputs[0].shape.num_elements() <= _SMALL_CONSTANT:
            yield constant.name, constant.get_attr("value")  # get_attr copies, so the size is checked first.


def _nested_nodes(concrete: Any) -> Iterator[Any]:
    return (node for definition in called_definitions(concrete) for node in definition.node_def)


def _constants(concrete: Any) -> Iterator[Any]:
    return (operation for operation in concrete.graph.get_operations() if operation.type == "Const")


def _is_resource(tensor: Any) -> bool:
    return getattr(getattr(tensor, "dtype", None), "name", None) == "resource" and hasattr(tensor, "_id")
