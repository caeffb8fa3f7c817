"""Puts in words what an edit of a function's arguments takes for granted."""

from collections.abc import Iterator, Sequence

import libcst as cst

from tf_retracing.fix.edits.plans import Declaration, Plan
from tf_retracing.fix.problem import Problem
from tf_retracing.fix.safety.traced import TracedSource, quoted
from tf_retracing.fix.source.file import find, last_name
from tf_retracing.recording import Argument, Function, Kind


def plan_assumptions(
    function: Function, plan: Plan, calls: Sequence[Argument], *, reads_sizes: bool
) -> Iterator[str]:
    """`calls` are those from which its signature was written."""
    for path, dtype in plan.tensors.items():
        yield f"{path} is always a value that {dtype} holds without loss, and Python never branches on it or keeps it."
    for path, dtype in plan.casts.items():
        yield f"{path} loses nothing as {dtype}, and nothing depends on the dtype of the result."
    if plan.declaration is Declaration.SIGNATURE:
        yield from _pinned("", calls)
        passed = {name for call in calls for name, node in call.children if node.kind is not Kind.VALUE}
        if left_out := [name for name in function.positional if name not in passed]:
            yield f"No caller passes {' or '.join(left_out)}."
    if reads_sizes:
        yield "A size that is read when the graph runs meets the same dtypes, and no Python side effect depends on it."
    if plan.declaration is not Declaration.NONE:
        yield f"Nothing that {function.name} calls needs to know a size that varies."
    if plan.drops_xla:
        yield "Nothing relies on XLA, which is faster for some inputs and accepts an index that is out of range."


def other_callers(problem: Problem, source: TracedSource) -> Iterator[str]:
    """A cast to another argument's dtype needs that to be a tensor, and rounds a bare Python float."""
    name = problem.function.name.rpartition(".")[2]
    builds = [build for process in problem.processes for build in process.builds]
    seen = [build.site for build in builds if build.site and build.function.source == problem.function.source]
    for file in source.files:
        lines = [site.line for site in seen if file.has_path(site.file)]
        for call in find(file.module, cst.Call):
            span = file.positions[call]
            if last_name(call.func) == name and not any(
                span.start.line <= each <= span.end.line for each in lines
            ):
                yield f"{quoted(file, call)} passes tensors wherever the calls that were traced now do."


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
