"""Changes a function's body to suit the arguments that a plan gives it."""

from collections.abc import Mapping, Sequence

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor, FreeSizes
from tf_retracing.fix.edits.arithmetic import Integers, mend_arithmetic
from tf_retracing.fix.edits.exact_numbers import InexactError, keep_numbers_exact
from tf_retracing.fix.edits.plans import Declaration, Plan, Reach
from tf_retracing.fix.edits.python_uses import derived_names, refuse_python_uses
from tf_retracing.fix.edits.sizes import Body, bodies, read_sizes_late
from tf_retracing.fix.edits.wrappers import find_definition
from tf_retracing.fix.safety.traced import Definition, Piece, TracedSource
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import find
from tf_retracing.recording import Argument, Kind
from tf_retracing.recording.calls import Holds


def mend_bodies(proposal: Proposal, problem: Problem, plan: Plan, source: TracedSource) -> bool:
    """Returns whether any size is now read when the graph runs."""
    axes = _varying_axes(problem, plan)
    found: list[tuple[Draft, Body]] = []
    if (axes or plan.tensors) and (own := find_definition(proposal, problem.function)):
        draft, definition = own
        for body in bodies(draft.file, definition, {path: set() for path in plan.tensors}):
            refuse_python_uses(draft.file, body.definition, body.derived)
        found = [(draft, body) for body in bodies(draft.file, definition, axes)]
    own_body = found[0][1] if found else None
    if axes and plan.reach is not Reach.FUNCTION:
        found += _other_traced_bodies(proposal, source, found)
    lists = {each.path for each in problem.remedy.only(AsTensor) if each.is_list}
    numbers = {path: dtype for path, dtype in plan.tensors.items() if path not in lists}
    usual_axes = (
        None
        if plan.reach is Reach.EVERY_AXIS
        else {axis for each in axes.values() for axis in each if axis >= 0}
    )
    for draft, body in found:
        passed = numbers if body is own_body else {}
        sizes, names = read_sizes_late(draft, body, usual_axes)
        refuse_python_uses(draft.file, body.definition, names, sizes)
        integers = [*names, *(path for path, dtype in passed.items() if "int" in dtype)]
        mend_arithmetic(
            draft,
            body.definition,
            Integers(draft.file, body.definition, sizes, integers),
            [path for path, dtype in passed.items() if "float" in dtype],
            _float_dtype(problem),
            casts_if_unsure=plan.casts_if_unsure,
        )
    return any(draft.late_sizes for draft, _ in found)


def _other_traced_bodies(
    proposal: Proposal, source: TracedSource, known: Sequence[tuple[Draft, Body]]
) -> list[tuple[Draft, Body]]:
    """Those that ran in the trace, such as a layer's `call`. Any of their inputs may vary."""
    found = list(known)
    for piece in (each for each in source.pieces if each.names):
        file, node = piece.file, piece.node
        if not any(draft.file is file and file.is_inside(node, body.definition) for draft, body in found):
            parameters = {each.name.value for each in node.params.params} - {"self"}
            found.append(
                (proposal.draft(str(file.path)), Body(node, {}, derived_names(file, node, parameters)))
            )
    return found[len(known) :]


def mend_body_exactly(
    draft: Draft, definition: Definition, problem: Problem, plan: Plan, source: TracedSource
) -> dict[str, str | None]:
    """Returns the dtype that each Python value should be given where it can. Raises InexactError."""
    seen = problem.remedy.only(AsTensor)
    # What arrives in **kwargs goes by no name that could be followed.
    named = {each.name.value for each in find(definition.params, cst.Param) if not each.star}
    if any(each.is_list or each.may_be_none or each.path not in named for each in seen):
        raise InexactError
    axes = _varying_axes(problem, plan)
    usual_axes = {axis for each in axes.values() for axis in each}
    every_axis = plan.reach is Reach.EVERY_AXIS
    if every_axis and problem.lead.arguments:
        tensors = [name for name, node in problem.lead.arguments.children if node.kind is Kind.TENSOR]
        axes = {**{name: set() for name in tensors}, **axes}
    conversions: dict[str, str | None] = {}
    for body in bodies(draft.file, definition, axes):
        is_own = body.definition is definition
        sizes, names = read_sizes_late(draft, body, None if every_axis else usual_axes, every_axis=every_axis)
        held = (
            {**_held_by_arguments(problem), **source.names_of(definition)}
            if is_own
            else source.names_of(body.definition)
        )
        values = {each.path: set(each.types) for each in seen if is_own}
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


def _varying_axes(problem: Problem, plan: Plan) -> Mapping[str, set[int]]:
    freed = problem.remedy.only(FreeSizes)
    return freed[0].axes if freed and plan.declaration is not Declaration.NONE else {}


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
