"""Advice on Python numbers, strings and lists of them."""

from collections.abc import Sequence

from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.advice.shapes import declare
from tf_retracing.explain.builds import calls_of
from tf_retracing.explain.changes import SEQUENCES, Variation
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.python_values import (
    OTHER_DTYPES,
    dtypes_met,
    leaf_types,
    list_shape,
    uses_of,
    with_tensor,
)
from tf_retracing.explain.signature import input_signature
from tf_retracing.recording import Function, Origin, Syntax

_REASON = "A Python value is built into the graph, so each new value needs a new one."
_CASE = "python_scalars"


def python_value(fault: Fault, function: Function) -> Advice:
    change = fault.changes[0]
    name, types = change.path, set(leaf_types(change.nodes))
    uses = uses_of(name, fault.culprits)
    dtypes = dtypes_met(uses, types)
    syntax = {each for use in uses for each in use.syntax}
    if any(build.parent and build.parent.function is build.function for build in fault.culprits):
        fix = (
            "Move the recursion into a plain function with no decorator, and call that from the tf.function. "
            f"With a tensor for {name}, the recursion would never end."
        )
    elif not types <= {"int", "float", *OTHER_DTYPES}:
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
    shapes = [list_shape(node) for node in change.nodes]
    case = "saved_model" if function.origin is Origin.SAVED_MODEL else _CASE
    conversion = _constant(change.path, dtypes)
    if None in shapes:
        conversion = conversion.replace("tf.constant", "tf.ragged.constant")
    fix = f"Pass the whole list as one tensor: {conversion}."
    if None not in shapes and len(set(shapes)) == 1:
        return Advice(_REASON, fix, case)
    if dtypes and None not in shapes:
        calls = [with_tensor(call, change.path, dtypes[0]) for call in calls_of(fault.culprits)]
        if signature := input_signature(function, calls):
            return Advice(
                _REASON, f"{fix} Its length varies. {declare(function, signature)}", case, signature
            )
    return Advice(_REASON, f"{fix} Its length varies, so use @tf.function(reduce_retracing=True).", case)


def _constant(name: str, dtypes: Sequence[str]) -> str:
    return f"tf.constant({name}, tf.{dtypes[0]})" if dtypes else f"tf.constant({name})"
