"""Puts in words what an edit of a function's arguments takes for granted."""

from collections.abc import Iterator, Sequence

import libcst as cst

from tf_retracing.fix.edits import xla
from tf_retracing.fix.edits.plans import Plan, TracingOption
from tf_retracing.fix.safety import Program
from tf_retracing.fix.source.file import Definition
from tf_retracing.recording import Argument, Function, Kind


def plan_assumptions(
    function: Function, plan: Plan, calls: Sequence[Argument], *, reads_sizes: bool
) -> Iterator[str]:
    """Yield the assumptions of a plan that guesses. Its signature was written from `calls`."""
    for path, dtype in plan.tensors.items():
        yield f"{path} always fits {dtype} without loss, and Python never branches on it or keeps it."
    for path, dtype in plan.casts.items():
        yield f"{path} loses nothing as {dtype}, and nothing depends on the dtype of the result."
    if plan.option is TracingOption.SIGNATURE:
        yield from _pinned("", calls)
        passed = {name for call in calls for name, node in call.children if node.kind is not Kind.VALUE}
        if left_out := [name for name in function.positional if name not in passed]:
            yield f"No caller passes {' or '.join(left_out)}."
    if reads_sizes:
        yield "Each size read with tf.shape fits int32, meets the same dtypes, and isn't used by Python."
    if plan.option is not TracingOption.NONE:
        yield "Nothing that the function calls needs to know a size that varies."
    if plan.drops_xla:
        yield xla.ASSUMPTION


def plain_callers(program: Program, definition: Definition, wrapper: cst.BaseExpression) -> Iterator[str]:
    """Yield an assumption for each use of an edited function that bypasses its `tf.function`."""
    if isinstance(definition, cst.FunctionDef) and not definition.decorators:
        for use in program.uses(definition):
            if program.call_taking(use) is not wrapper:
                yield f"{program.quoted(use)}, which isn't traced, also works with the edited body."


def other_calls(program: Program, uses: Sequence[cst.CSTNode], edited: Sequence[cst.Call]) -> Iterator[str]:
    """Yield assumptions unless the edited calls are exactly the calls of the function, in every run."""
    callees = [call.func for call in edited]
    for use in uses:
        if use not in callees:
            yield f"{program.quoted(use)}, which wasn't edited, passes tensors where the edited calls now do."
    for callee in callees:
        is_certain = program.binding(callee) or program.file_of(callee).is_tf_function(callee)
        if not (is_certain and callee in uses):
            yield f"{program.quoted(callee)} is always this function."


def _pinned(path: str, nodes: Sequence[Argument]) -> Iterator[str]:
    """Yield the dtype and shape to which a signature pins each tensor. `nodes` has one for each call."""
    first = nodes[0]
    if first.kind is Kind.TENSOR:
        shapes = {node.shape for node in nodes}
        if None in shapes or len({len(shape or ()) for shape in shapes}) > 1:
            yield f"{path} is always {first.dtype}."
        elif axes := [set(sizes) for sizes in zip(*filter(None, shapes), strict=True)]:
            shape = ", ".join("any" if len(sizes) > 1 or None in sizes else str(*sizes) for sizes in axes)
            yield f"{path} is always {first.dtype}, with the shape [{shape}]."
        else:
            yield f"{path} is always {first.dtype}, and a scalar."
    for step, _ in first.children:
        yield from _pinned(path + step, [dict(node.children).get(step, node) for node in nodes])
