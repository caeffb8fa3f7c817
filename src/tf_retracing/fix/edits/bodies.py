"""Changes a function's body to suit the arguments that a plan gives it."""

from collections.abc import Sequence

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor, FreeSizes
from tf_retracing.fix.edits.arithmetic import IntegerTensors, adapt_arithmetic
from tf_retracing.fix.edits.candidate import parts_of
from tf_retracing.fix.edits.derived import derived_names
from tf_retracing.fix.edits.exact import CastInserter, InexactError
from tf_retracing.fix.edits.plans import Plan, SizeScope, TracingOption
from tf_retracing.fix.edits.sizes import TracedBody, bodies, make_sizes_dynamic
from tf_retracing.fix.edits.wrappers import find_definition, traced_definitions
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import find


def adapt_bodies(proposal: Proposal, problem: Problem, plan: Plan) -> bool:
    """Adapt the traced code to a plan that guesses, and return whether any size now uses `tf.shape`."""
    freed = problem.remedy.only(FreeSizes)
    axes = freed[0].axes if freed and plan.option is not TracingOption.NONE else {}
    found: list[tuple[Draft, TracedBody]] = []
    if (axes or plan.tensors) and (own := find_definition(proposal, problem.function)):
        draft, definition = own
        found = [(draft, body) for body in bodies(draft.file, definition, axes)]
    own_body = found[0][1] if found else None
    if axes and plan.size_scope is not SizeScope.FUNCTION:
        found = _with_other_traced_bodies(proposal, problem, found)
    lists = {action.path for action in problem.remedy.only(AsTensor) if action.is_list}
    numbers = {path: dtype for path, dtype in plan.tensors.items() if path not in lists}
    usual_axes = {axis for varying in axes.values() for axis in varying if axis >= 0}
    for draft, body in found:
        passed = numbers if body is own_body else {}
        sizes, names = make_sizes_dynamic(
            draft, body, None if plan.size_scope is SizeScope.EVERY_AXIS else usual_axes
        )
        integer_names = [*names, *(path for path, dtype in passed.items() if "int" in dtype)]
        integers = IntegerTensors(draft.file, body.definition, sizes, integer_names)
        floats = {path for path, dtype in passed.items() if "float" in dtype}
        adapt_arithmetic(
            draft, body.definition, integers, floats, _float_dtype(problem), plan.casts_if_unsure
        )
    return any(draft.dynamic_sizes for draft, _ in found)


def _with_other_traced_bodies(
    proposal: Proposal, problem: Problem, known: Sequence[tuple[Draft, TracedBody]]
) -> list[tuple[Draft, TracedBody]]:
    """Add the other functions that ran in the trace, such as a layer's `call`. Any input may vary."""
    found = list(known)
    for other, node in traced_definitions(proposal, problem):
        file = other.file
        if not any(draft.file is file and file.is_inside(node, body.definition) for draft, body in found):
            parameters = {parameter.name.value for parameter in node.params.params} - {"self"}
            found.append((other, TracedBody(node, {}, derived_names(file, node, parameters))))
    return found


def adapt_body_exactly(casts: CastInserter, problem: Problem, relaxes_shapes: bool) -> None:
    """Cast each number and size where it is used. Raises InexactError if one could change its meaning."""
    draft, definition = casts.draft, casts.definition
    if relaxes_shapes:  # reduce_retracing lets any size vary, and not only those that varied in this run.
        parameters = {parameter.name.value for parameter in find(definition.params, cst.Param)} - {"self"}
        everything = TracedBody(definition, {}, derived_names(draft.file, definition, parameters))
        sizes, names = make_sizes_dynamic(draft, everything, None)
        for size in sizes:
            casts.cast_size_uses(size)
        for name in names:
            casts.cast_size_variable(name)
    for action in problem.remedy.only(AsTensor):
        if action.is_list or action.may_be_none or not action.types <= {"int", "float", "str", "bytes"}:
            raise InexactError
        (casts.cast_number_uses if action.types <= {"int", "float"} else casts.check_text_uses)(action.path)


def _float_dtype(problem: Problem) -> str:
    """Return the float dtype that the function computes in, going by its arguments and then its constants."""
    dtypes = [node.dtype for node in parts_of(problem.lead.arguments)] if problem.lead.arguments else []
    dtypes += [dtype for build in problem.culprits for use in build.number_uses for dtype in use.float_dtypes]
    return next((dtype for dtype in dtypes if "float" in dtype), "float32")
