"""Advice on the other things about an argument that can keep changing."""

from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.advice.values import python_value
from tf_retracing.explain.changes import holds_python_values
from tf_retracing.explain.faults import Fault
from tf_retracing.recording import Function, Origin

_ITERATORS = ("zip", "map", "filter", "enumerate", "generator", "list_iterator")


def dtype(fault: Fault, function: Function) -> Advice:
    argument = fault.changes[0].path
    fix = f"Convert before the call, always to the same dtype: tf.cast({argument}, tf.float32), say."
    return Advice("Each new dtype needs a new graph.", fix, "batch_shapes")


def object_identity(fault: Fault, function: Function) -> Advice:
    argument, kind = fault.changes[0].path, fault.changes[0].nodes[0].type_name
    if function.origin is Origin.KERAS and kind == "generator":
        fix = (
            "Upgrade Keras to 3.7 or newer. Before that, "
            "train_on_batch and test_on_batch trace on every call."
        )
    elif kind in _ITERATORS:
        fix = f"Pass list({argument}), which is matched by its items. A {kind} can't be used twice."
    elif kind in ("function", "method", "partial"):
        fix = (
            f"Define {argument} once, and pass the values that it captures as tensor arguments. "
            "Don't reuse a closure over values that change: the graph would keep the first ones."
        )
    else:
        fix = (
            f"Pass the values in {argument} as tensors, in a tuple, a NamedTuple or a dict. Reuse one object "
            "only if it never changes: the graph keeps the values that it had when traced."
        )
    reason = "A Python object matches a graph only while the traced one is alive and equal to it."
    return Advice(reason, fix, "python_objects")


def structure(fault: Fault, function: Function) -> Advice:
    reason = "Each new length, set of keys or type of container needs a new graph."
    change = fault.changes[0]
    if all(map(holds_python_values, change.nodes)):
        return python_value(fault, function)._replace(reason=reason)
    fix = (
        f"Give {change.path or 'the arguments'} the same structure on every call. "
        "Turn a list that grows into "
        "one tensor with tf.stack, or tf.ragged.stack if its items differ in size, "
        "and give that dimension as "
        "None in an input_signature."
    )
    return Advice(reason, fix, "optimizer_args")


def variable(fault: Fault, function: Function) -> Advice:
    if function.origin is Origin.OPTIMIZER:
        return Advice(
            "This optimizer traces its update once for each variable, and then no more. The lists "
            "are not at fault.",
            "Put the whole training step, apply_gradients included, in one tf.function.",
            "optimizer_args",
        )
    return Advice(
        "Variables that differ in shape or dtype each need their own graph.",
        "Pass all the variables together in one call, or pass their values as tensors under an "
        "input_signature.",
        "model_addition",
    )


def unknown(fault: Fault, function: Function) -> Advice:
    return Advice(
        "Nothing that the recorder can read in the arguments explains these traces.",
        "Check whether the calls are made in different graphs, device scopes or distribution strategies, "
        "or pass an object with a tracing type of its own.",
        None,
    )
