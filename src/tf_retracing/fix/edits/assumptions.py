"""Puts in words what an edit of a function's arguments takes for granted."""

from collections.abc import Iterator, Sequence

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.fix.edits import xla
from tf_retracing.fix.edits.plans import Declaration, Plan
from tf_retracing.fix.edits.wrappers import is_tf_function
from tf_retracing.fix.safety.traced import TracedSource, quoted
from tf_retracing.fix.source import Draft, SourceFile
from tf_retracing.fix.source.file import code, find, last_name
from tf_retracing.recording import Argument, Function, Kind


def plan_assumptions(
    function: Function, plan: Plan, calls: Sequence[Argument], *, reads_sizes: bool
) -> Iterator[str]:
    """`calls` are those from which its signature was written."""
    for path, dtype in plan.tensors.items():
        yield f"{path} always fits {dtype} without loss, and Python never branches on it or keeps it."
    for path, dtype in plan.casts.items():
        yield f"{path} loses nothing as {dtype}, and nothing depends on the dtype of the result."
    if plan.declaration is Declaration.SIGNATURE:
        yield from _pinned("", calls)
        passed = {name for call in calls for name, node in call.children if node.kind is not Kind.VALUE}
        if left_out := [name for name in function.positional if name not in passed]:
            yield f"No caller passes {' or '.join(left_out)}."
    if reads_sizes:
        yield "Each size that is now a tensor fits int32, meets the same dtypes, and has no effect in Python."
    if plan.declaration is not Declaration.NONE:
        yield "Nothing that it calls needs to know a size that varies."
    if plan.drops_xla:
        yield xla.ASSUMPTION


def other_callers(problem: Problem, source: TracedSource) -> Iterator[str]:
    """A cast to another argument's dtype needs that to be a tensor, and rounds a bare float."""
    name = problem.function.name.rpartition(".")[2]
    seen = [
        build.site
        for build in problem.builds
        if build.site and build.function.source == problem.function.source
    ]
    for file, call in source.nodes(cst.Call):
        if last_name(call.func) == name:
            first, last = file.line_of(call), file.positions[call].end.line
            if not any(first <= site.line <= last and file.has_path(site.file) for site in seen):
                yield f"{quoted(file, call)} passes tensors wherever the calls that were traced now do."


def other_callees(
    problem: Problem, source: TracedSource, calls: Sequence[tuple[Draft, cst.Call]]
) -> Iterator[str]:
    """Whatever else gets an edited call's arguments would get tensors too."""
    own = source.pieces[0]
    name = problem.function.name.rpartition(".")[2]
    namesakes = [
        each
        for file in source.files
        for each in find(file.module, cst.FunctionDef)
        if each.name.value == name
    ]
    for draft, call in calls:
        bindings = draft.file.bindings(call.func.value, call) if isinstance(call.func, cst.Name) else []
        assigned = [draft.file.enclosing(each, cst.Assign) for each in bindings if isinstance(each, cst.Name)]
        is_wrapper = bool(assigned) and all(each and _wraps(draft.file, each.value) for each in assigned)
        is_itself = last_name(call.func) == name and not assigned
        if len(bindings) > 1 or len(namesakes) > 1 or not (is_itself or is_wrapper):
            yield f"{quoted(draft.file, call.func)} is always this function."
    for decorator in getattr(own.node, "decorators", ()):
        expression = decorator.decorator
        if not (is_tf_function(own.file, expression) or code(expression) in ("staticmethod", "classmethod")):
            yield f"The decorator {quoted(own.file, expression)} does the same when it is given tensors."


def _wraps(file: SourceFile, value: cst.BaseExpression) -> bool:
    return isinstance(value, cst.Call) and is_tf_function(file, value) and not any(find(value, cst.IfExp))


def _pinned(path: str, nodes: Sequence[Argument]) -> Iterator[str]:
    first = nodes[0]
    if first.kind is Kind.TENSOR:
        shapes = {node.shape for node in nodes}
        if None in shapes or len({len(shape or ()) for shape in shapes}) > 1:
            yield f"{path} is always {first.dtype}."
        else:
            axes = zip(*filter(None, shapes), strict=True)
            shape = ", ".join(
                str(sizes[0]) if len(set(sizes)) == 1 and sizes[0] is not None else "any" for sizes in axes
            )
            yield f"{path} is always {first.dtype}, " + (
                f"with the shape [{shape}]." if shape else "and a scalar."
            )
    for step, _ in first.children:
        yield from _pinned(path + step, [dict(node.children).get(step, node) for node in nodes])
