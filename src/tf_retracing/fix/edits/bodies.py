"""Changes a function's body to suit the arguments that a plan gives it."""

from collections.abc import Iterator

import libcst as cst

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import SEQUENCES, Variation, find_changes
from tf_retracing.explain.python_values import list_shape
from tf_retracing.fix.edits.arithmetic import Integers, mend_arithmetic
from tf_retracing.fix.edits.exact_numbers import InexactError, keep_numbers_exact
from tf_retracing.fix.edits.plans import Declaration, Plan, changes_of
from tf_retracing.fix.edits.python_uses import derived_names, refuse_python_uses
from tf_retracing.fix.edits.sizes import Body, bodies, read_sizes_late
from tf_retracing.fix.problem import Problem
from tf_retracing.fix.safety.traced import Definition, Piece, TracedSource
from tf_retracing.fix.source import Draft
from tf_retracing.recording import Argument, Kind
from tf_retracing.recording.calls import Holds


def mend_body(
    draft: Draft, definition: cst.FunctionDef, problem: Problem, plan: Plan, source: TracedSource
) -> None:
    axes = _varying_axes(problem, plan) if plan.declaration is not Declaration.NONE else {}
    if not (axes or plan.tensors):
        return
    lists = {each.path for each in changes_of(problem) if any(n.type_name in SEQUENCES for n in each.nodes)}
    numbers = {path: dtype for path, dtype in plan.tensors.items() if path not in lists}
    integers = [path for path, dtype in numbers.items() if "int" in dtype]
    floats = [path for path, dtype in numbers.items() if "float" in dtype]
    usual_axes = (
        None if plan.reads_every_size_late else {axis for each in axes.values() for axis in each if axis >= 0}
    )
    for body in bodies(draft.file, definition, {path: set() for path in plan.tensors}):
        refuse_python_uses(draft.file, body.definition, body.derived)
    found_bodies = bodies(draft.file, definition, axes)
    if axes and plan.reads_every_size_late:
        found_bodies += _other_traced_bodies(draft, source, found_bodies)
    for body in found_bodies:
        is_own = body.definition is definition
        sizes, names = read_sizes_late(draft, body, usual_axes)
        refuse_python_uses(draft.file, body.definition, names, sizes)
        found = Integers(draft.file, body.definition, sizes, [*names, *integers] if is_own else names)
        mend_arithmetic(
            draft,
            body.definition,
            found,
            floats if is_own else [],
            _float_dtype(problem),
            casts_if_unsure=plan.casts_if_unsure,
        )


def _other_traced_bodies(draft: Draft, source: TracedSource, known: list[Body]) -> Iterator[Body]:
    """Those of the same file that ran in the trace, such as a layer's `call`. Any input may vary."""
    for piece in source.pieces:
        if (
            piece.names
            and piece.file is draft.file
            and not any(draft.file.is_inside(piece.node, each.definition) for each in known)
        ):
            parameters = {each.name.value for each in piece.node.params.params} - {"self"}
            yield Body(piece.node, {}, derived_names(draft.file, piece.node, parameters))


def mend_body_exactly(
    draft: Draft, definition: Definition, problem: Problem, plan: Plan, source: TracedSource
) -> dict[str, str | None]:
    """Returns the dtype that each Python value should be given where it can. Raises InexactError."""
    seen = {each.path: each.nodes for each in changes_of(problem) if each.path in plan.tensors}
    if not all(path.isidentifier() and node.kind is Kind.VALUE for path in seen for node in seen[path]):
        raise InexactError
    axes = _varying_axes(problem, plan) if plan.declaration is not Declaration.NONE else {}
    usual_axes = {axis for each in axes.values() for axis in each}
    every_axis = plan.reads_every_size_late
    if every_axis and problem.lead.arguments:
        axes = {
            name: set() for name, node in problem.lead.arguments.children if node.kind is Kind.TENSOR
        } | axes
    conversions: dict[str, str | None] = {}
    for body in bodies(draft.file, definition, axes):
        is_own = body.definition is definition
        sizes, names = read_sizes_late(draft, body, None if every_axis else usual_axes, every_axis=every_axis)
        held = (
            {**_held_by_arguments(problem), **source.names_of(definition)}
            if is_own
            else source.names_of(body.definition)
        )
        values = {path: {node.type_name for node in nodes} for path, nodes in seen.items() if is_own}
        conversions |= keep_numbers_exact(
            draft, Piece(draft.file, body.definition, held), sizes, names, values
        )
    return conversions


def _held_by_arguments(problem: Problem) -> dict[str, Holds]:
    held = {}
    for name, node in problem.lead.arguments.children if problem.lead.arguments else ():
        if node.kind in (Kind.TENSOR, Kind.VARIABLE):
            held[name] = Holds.FLOATS if "float" in node.dtype else Holds.TENSOR
        elif node.type_name in ("int", "float"):
            held[name] = Holds.NUMBER
    return held


def _varying_axes(problem: Problem, plan: Plan) -> dict[str, set[int]]:
    changes = find_changes([build.arguments for build in problem.culprits if build.arguments])
    resized = [each for each in changes if each.cause == Cause.SHAPE or each.path in plan.tensors]
    return {each.path: axes for each in resized if (axes := _axes(each))}


def _axes(change: Variation) -> set[int]:
    shapes = [node.shape if node.kind is Kind.TENSOR else list_shape(node) for node in change.nodes]
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) > 1:
        rank = max(map(len, known), default=2)
        return set(range(-rank, rank))
    axes = {axis for axis, sizes in enumerate(zip(*known, strict=True)) if len(set(sizes)) > 1}
    return axes | {axis - len(known[0]) for axis in axes}


def _float_dtype(problem: Problem) -> str:
    """The one that the function computes in, going by its arguments and then by its constants."""
    arguments = [problem.lead.arguments] if problem.lead.arguments else []
    constants = [
        dtype for build in problem.culprits for use in build.number_uses for dtype in use.float_dtypes
    ]
    return next((each for each in _dtypes_in(arguments) + constants if "float" in each), "float32")


def _dtypes_in(nodes: list[Argument]) -> list[str]:
    return [
        dtype for node in nodes for dtype in [node.dtype, *_dtypes_in([each for _, each in node.children])]
    ]
