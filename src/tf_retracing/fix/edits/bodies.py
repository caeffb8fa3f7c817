"""Changes a function's body to suit the arguments that a plan gives it."""

from collections.abc import Mapping, Sequence

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor, FreeSizes
from tf_retracing.fix.edits.arithmetic import Integers, mend_arithmetic
from tf_retracing.fix.edits.derived import derived_names
from tf_retracing.fix.edits.exact import CastInserter, InexactError
from tf_retracing.fix.edits.plans import Declaration, Plan, Reach
from tf_retracing.fix.edits.sizes import Body, bodies, read_sizes_late
from tf_retracing.fix.edits.wrappers import find_definition, traced_definitions
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import Definition, find
from tf_retracing.recording import Argument


def mend_bodies(proposal: Proposal, problem: Problem, plan: Plan) -> bool:
    """Returns whether any size is now read when the graph runs."""
    axes = _varying_axes(problem, plan)
    found: list[tuple[Draft, Body]] = []
    if (axes or plan.tensors) and (own := find_definition(proposal, problem.function)):
        draft, definition = own
        found = [(draft, body) for body in bodies(draft.file, definition, axes)]
    own_body = found[0][1] if found else None
    if axes and plan.reach is not Reach.FUNCTION:
        found += _other_traced_bodies(proposal, problem, found)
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
    proposal: Proposal, problem: Problem, known: Sequence[tuple[Draft, Body]]
) -> list[tuple[Draft, Body]]:
    """Those that ran in the trace, such as a layer's `call`. Any of their inputs may vary."""
    found = list(known)
    for other, node in traced_definitions(proposal, problem):
        file = other.file
        if not any(draft.file is file and file.is_inside(node, body.definition) for draft, body in found):
            parameters = {each.name.value for each in node.params.params} - {"self"}
            found.append((other, Body(node, {}, derived_names(file, node, parameters))))
    return found[len(known) :]


def mend_body_exactly(
    body: CastInserter, draft: Draft, definition: Definition, problem: Problem, relaxes: bool
) -> None:
    """Raises InexactError unless each number and size can become a tensor with no change in its meaning."""
    if relaxes:  # reduce_retracing lets any size vary, and not only those that varied in this run.
        parameters = {parameter.name.value for parameter in find(definition.params, cst.Param)} - {"self"}
        everything = Body(definition, {}, derived_names(draft.file, definition, parameters))
        sizes, names = read_sizes_late(draft, everything, None)
        for size in sizes:
            body.cast_size_uses(size)
        for name in names:
            body.cast_size_variable(name)
    for action in problem.remedy.only(AsTensor):
        if action.is_list or action.may_be_none or not action.types <= {"int", "float", "str", "bytes"}:
            raise InexactError
        (body.cast_number_uses if action.types <= {"int", "float"} else body.check_text_uses)(action.path)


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
