"""What can be learnt from a graph that has just been traced."""

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_SMALL_CONSTANT = 8  # Elements: a number may have become part of a shape or a slice.
_XLA = "_XlaMustCompile"
_SEED = re.compile(r"seed_generator_state|StateVar")
_RANDOM_OPERATION = re.compile(r"Random|Multinomial|(Parameterized)?TruncatedNormal|\w+CandidateSampler")


class Constant(NamedTuple):
    name: str
    dtype: Any  # NumPy's.
    values: tuple[float, ...]


def captured_variables(concrete: Any) -> frozenset[int]:
    """Numbers that identify the variables and other resources that a graph captures."""
    # A new random generator, such as a sampler's, doesn't make a model another model.
    seeds = {id(variable.handle) for variable in concrete.graph.variables if _SEED.search(variable.name)}
    captures = concrete.graph.external_captures
    return frozenset(tensor._id for tensor in captures if _is_resource(tensor) and id(tensor) not in seeds)


def count_operations(concrete: Any) -> int:
    """Count those of a graph, and of each function, branch and loop body inside it."""
    nested = sum(len(definition.node_def) for definition in called_definitions(concrete))
    return len(concrete.graph.get_operations()) + nested


def architecture(concrete: Any) -> int:
    """Equal for two graphs that could be one, were their variables' values swapped in."""
    # Such as a rate of dropout.
    settings = frozenset(value for _, proto in _small_protos(concrete) for value in proto.float_val)
    shapes = sorted(variable.shape.as_list() for variable in concrete.graph.variables)
    return hash((_operation_types(concrete), settings, str(shapes)))


def used_variables(concrete: Any, inputs: Iterable[Any]) -> Iterator[Any]:
    """Those that a graph captures, and those among its arguments."""
    yield from concrete.graph.variables
    yield from (each for each in inputs if isinstance(each, sys.modules["tensorflow"].Variable))


def has_random_stream(concrete: Any) -> bool:
    """Whether it has a stateful random operation, whose numbers depend on how often this very graph ran."""
    return any(map(_RANDOM_OPERATION.match, _operation_types(concrete)))


def seeded_streams(concrete: Any) -> frozenset[int]:
    """A digest of each random operation's seeds. Every graph starts such a stream from its beginning."""
    own = (each.node_def for each in concrete.graph.get_operations() if _RANDOM_OPERATION.match(each.type))
    nested = (node for node in _nested_nodes(concrete) if _RANDOM_OPERATION.match(node.op))
    # XLA keeps one stream for the process, whatever an operation's seeds.
    nodes = own if _calls_xla(concrete) else (*own, *nested)
    seeds = ((node.attr["seed"].i, node.attr["seed2"].i) for node in nodes if "seed" in node.attr)
    return frozenset(hash(pair) for pair in seeds if any(pair))


def called_definitions(concrete: Any) -> Iterator[Any]:
    """The FunctionDef of each function, branch and loop body inside a graph."""
    for function in concrete.graph._functions.values():
        yield getattr(function, "cached_definition", None) or function.definition


def uses_xla(concrete: Any) -> bool:
    """Whether a graph, or any that it calls, has jit_compile=True."""
    return is_compiled_whole(concrete) or _calls_xla(concrete)


def is_compiled_whole(concrete: Any) -> bool:
    """Whether the graph itself has jit_compile=True."""
    return _must_compile(concrete._attrs)


def is_auto_clustering() -> bool:
    """Whether TensorFlow may hand parts of any graph to XLA."""
    flags = os.environ.get("TF_XLA_FLAGS")
    by_flag = flags and re.search(r"--tf_xla_auto_jit=(?!0|-1)", flags)
    return bool(by_flag or sys.modules["tensorflow.python.eager.context"].context()._optimizer_jit)


def _calls_xla(concrete: Any) -> bool:
    return any(_must_compile(definition.attr) for definition in called_definitions(concrete))


def _must_compile(attributes: Any) -> bool:
    return _XLA in attributes and attributes[_XLA].b


def has_constant_of(concrete: Any, elements: int) -> bool:
    return any(each.outputs[0].shape.num_elements() == elements for each in _constants(concrete))


def small_constants(concrete: Any) -> Iterator[Constant]:
    """The scalars and short vectors of numbers in a graph."""
    for name, proto in _small_protos(concrete):
        if (array := sys.modules["tensorflow"].make_ndarray(proto)).dtype.kind in "iuf":
            yield Constant(name, array.dtype, tuple(array.ravel().tolist()))


def sizing_parameters(concrete: Any) -> tuple[str, ...]:
    """Those that are passed as integer tensors, and whose values decide the shape of another tensor."""
    passed = concrete.graph.inputs[: len(concrete.graph.inputs) - len(concrete.graph.internal_captures)]
    names = (each.op.get_attr("_user_specified_name").decode() for each in passed if _sets_a_size(each))
    return tuple(dict.fromkeys(names))


def _sets_a_size(tensor: Any) -> bool:
    """Whether it leads, by arithmetic, to a result with more unknown sizes than any of its inputs."""
    pending = [tensor]
    seen: set[object] = set()
    while pending:
        number = pending.pop()
        if (
            not number.dtype.is_integer
            or _unknown_sizes(number)
            or number.shape.num_elements() > _SMALL_CONSTANT
        ):
            continue
        for operation in set(number.consumers()) - seen:
            seen.add(operation)
            results = [each for each in operation.outputs if each.dtype.name not in ("resource", "variant")]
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
            yield constant.name, constant.get_attr("value")  # A copy, so the size is checked first.


def _nested_nodes(concrete: Any) -> Iterator[Any]:
    return (node for definition in called_definitions(concrete) for node in definition.node_def)


def _constants(concrete: Any) -> Iterator[Any]:
    return (operation for operation in concrete.graph.get_operations() if operation.type == "Const")


def _is_resource(tensor: Any) -> bool:
    return getattr(getattr(tensor, "dtype", None), "name", None) == "resource" and hasattr(tensor, "_id")
