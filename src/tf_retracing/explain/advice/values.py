"""Advice on Python numbers, strings and lists of them."""

from collections.abc import Iterator, Sequence

from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.advice.shapes import declare
from tf_retracing.explain.builds import calls_of
from tf_retracing.explain.changes import SEQUENCES, Variation
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.signature import input_signature
from tf_retracing.recording import Argument, Function, Kind, NumberUse, Origin, Syntax

_REASON = "A Python value is built into the graph, so each new value needs a new one."
_CASE = "python_scalars"
_OTHER_DTYPES = {"str": "string", "bytes": "string", "bool": "bool", "complex": "complex128"}


def python_value(fault: Fault, function: Function) -> Advice:
    change = fault.changes[0]
    name, types = change.path, set(_leaf_types(change.nodes))
    uses = [use for build in fault.culprits for use in build.number_uses if use.path == name]
    dtypes = _dtypes_met(uses, types)
    syntax = {each for use in uses for each in use.syntax}
    if any(build.parent and build.parent.function is build.function for build in fault.culprits):
        fix = (
            "Move the recursion into a plain function with no decorator, and call that from the tf.function. "
            f"With a tensor for {name}, the recursion would never end."
        )
    elif not types <= {"int", "float", *_OTHER_DTYPES}:
        fix = f"Pass the contents of {name} as tensors, or keep it to a few values."
    elif Syntax.PYTHON_ONLY in syntax or (Syntax.INDEX in syntax and not dtypes):
        fix = (
            f"The function uses {name} in a way that a tensor can't be used, such as to index a list. "
            "Do that part before the call, and pass its result as a tensor."
        )
    elif function.jit_compile and types == {"int"} and not any("float" in dtype for dtype in dtypes):
        fix = (
            f"Turn jit_compile off, and pass a tensor: {_constant(name, dtypes)}. If {name} sets a size, XLA "
            "compiles for each value even of a tensor. To keep XLA, round it up to a few sizes."
        )
    elif any(node.type_name in SEQUENCES for node in change.nodes):
        return _whole_list(fault, function, change, dtypes)
    elif len(dtypes) > 1:
        fix = (
            f"Pass a tensor: {_constant(name, dtypes)}. It also meets {' and '.join(dtypes[1:])}, "
            "so use tf.cast there."
        )
    else:
        fix = f"Pass a tensor: {_constant(name, dtypes)}."
        if not dtypes:
            fix += " Give it the dtype that it meets in the function, since a tensor isn't converted."
        elif dtypes == ["string"]:
            fix += " Anything that Python does with the text must then happen before the call."
    return Advice(_REASON, fix, _CASE)


def _whole_list(fault: Fault, function: Function, change: Variation, dtypes: Sequence[str]) -> Advice:
    shapes = [_shape(node) for node in change.nodes]
    case = "saved_model" if function.origin is Origin.SAVED_MODEL else _CASE
    conversion = _constant(change.path, dtypes)
    if None in shapes:
        conversion = conversion.replace("tf.constant", "tf.ragged.constant")
    fix = f"Pass the whole list as one tensor: {conversion}."
    if None not in shapes and len(set(shapes)) == 1:
        return Advice(_REASON, fix, case)
    if dtypes and None not in shapes:
        calls = [_with_tensor(call, change.path, dtypes[0]) for call in calls_of(fault.culprits)]
        if signature := input_signature(function, calls):
            return Advice(
                _REASON, f"{fix} Its length varies. {declare(function, signature)}", case, signature
            )
    return Advice(_REASON, f"{fix} Its length varies, so use @tf.function(reduce_retracing=True).", case)


def _dtypes_met(uses: Sequence[NumberUse], types: set[str]) -> list[str]:
    """The dtypes that the graphs gave the value, integers first. Empty if they don't show."""
    if others := types - {"int", "float"}:
        return [_OTHER_DTYPES.get(others.pop(), "")] if len(types) == 1 else []
    # Another constant may have the same value in one graph, but hardly in several.
    met = set.intersection(*(set(use.dtypes) for use in uses)) if uses else set()
    floats = {dtype for dtype in met if "float" in dtype}
    if not floats and ("float" in types or any(Syntax.FRACTIONAL in use.syntax for use in uses)):
        # Python did arithmetic with it, and the result is among the graph's constants.
        floats = {dtype for use in uses for dtype in use.float_dtypes}
        floats = floats if len(floats) == 1 else set()
    integers = set() if "float" in types else {dtype for dtype in met if "int" in dtype}
    return [*sorted(integers), *sorted(floats, reverse=True)]


def _constant(name: str, dtypes: Sequence[str]) -> str:
    return f"tf.constant({name}, tf.{dtypes[0]})" if dtypes else f"tf.constant({name})"


def _leaf_types(nodes: Sequence[Argument]) -> Iterator[str]:
    for node in nodes:
        if node.type_name in SEQUENCES:
            yield from _leaf_types([child for _, child in node.children])
        else:
            yield node.type_name


def _shape(node: Argument) -> tuple[int, ...] | None:
    """That of the tensor that a list would become, or None if its rows differ."""
    if node.type_name not in SEQUENCES:
        return ()
    row, *others = {_shape(child) for _, child in node.children} or {()}
    return None if others or row is None else (len(node.children), *row)


def _with_tensor(node: Argument, path: str, dtype: str) -> Argument:
    if not path:
        return Argument(Kind.TENSOR, "Tensor", shape=_shape(node), dtype=dtype)
    children = (
        (step, _with_tensor(child, path.removeprefix(step), dtype) if path.startswith(step) else child)
        for step, child in node.children
    )
    return node._replace(children=tuple(children))
