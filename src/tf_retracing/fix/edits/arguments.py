"""Edits for a function whose arguments keep changing: tensors, casts, a signature, or no XLA."""

import re
from collections.abc import Sequence
from functools import partial

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor
from tf_retracing.explain.remedy.python_values import with_tensors
from tf_retracing.explain.remedy.signature import calls_to_accept, input_signature
from tf_retracing.fix.edits.assumptions import other_callees, other_callers, plan_assumptions
from tf_retracing.fix.edits.bodies import mend_bodies, mend_body_exactly
from tf_retracing.fix.edits.call_sites import calls_of, convert_argument
from tf_retracing.fix.edits.candidate import Candidate, Recipe, logged_name
from tf_retracing.fix.edits.exact_numbers import InexactError
from tf_retracing.fix.edits.plans import Declaration, Plan, plans_for
from tf_retracing.fix.edits.wrappers import find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import TracedSource, unseen_size_assumptions
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.source.file import code, last_name
from tf_retracing.fix.source.moving import name_once
from tf_retracing.fix.verify.evidence import Claim
from tf_retracing.recording import Argument, Origin


def recipes(problem: Problem) -> list[Recipe]:
    return [
        partial(_exactly if plan.is_exact else _by_guessing, problem, plan) for plan in plans_for(problem)
    ]


def _exactly(problem: Problem, plan: Plan, proposal: Proposal, source: TracedSource) -> Candidate:
    """Raises InexactError unless each number can stay what it was, whatever its value and what it meets."""
    function = problem.function
    if function.origin is not Origin.USER or not source.pieces:
        raise InexactError
    piece = source.pieces[0]
    line = piece.file.line_of(piece.node)
    if sum(each.file is piece.file and piece.file.line_of(each.node) == line for each in source.pieces) > 1:
        raise InexactError  # A recording doesn't say which lambda of a line it is.
    draft = proposal.draft(str(piece.file.path))
    conversions = mend_body_exactly(draft, piece.node, problem, plan, source)
    calls = list(calls_of(proposal, problem)) if conversions else []
    for caller, call in calls:
        tf = caller.tensorflow(call)
        for path, dtype in conversions.items():
            hint = f", dtype_hint={tf}.{dtype}" if dtype else ""
            convert_argument(caller, call, function, path, f"{tf}.convert_to_tensor({{it}}{hint})")
    steps = [f"Pass {path} as a tensor" for path in conversions]
    assumptions = list(other_callers(problem, source)) if draft.reads_dtypes else []
    assumptions += other_callees(problem, source, calls) if calls else ()
    if plan.declaration is not Declaration.NONE:
        steps.append(_declare(proposal, problem, plan))
    # An option that was there already takes effect only once calls can share a graph.
    if relaxes := plan.declaration is not Declaration.NONE or function.reduce_retracing:
        assumptions += unseen_size_assumptions(source, proposal)
    claim = Claim(logged_name(function))
    return Candidate("; ".join(steps), proposal.sources(), claim, tuple(assumptions), relaxes_shapes=relaxes)


def _by_guessing(problem: Problem, plan: Plan, proposal: Proposal, source: TracedSource) -> Candidate:
    function, steps = problem.function, []
    reads_sizes = mend_bodies(proposal, problem, plan, source)
    if plan.casts or (plan.tensors and plan.converts_in_call):
        steps += _convert_in_calls(proposal, problem, plan)
    if plan.declaration is not Declaration.NONE:
        steps.append(_declare(proposal, problem, plan))
    if reads_sizes:
        steps.append("Read the sizes that vary with tf.shape")
    if plan.drops_xla:
        find_wrapper(proposal, function).drop_xla()
        steps.append(f"Drop jit_compile from {function.name}")
    calls = _calls_to_accept(problem, plan) if plan.declaration is Declaration.SIGNATURE else []
    return Candidate(
        "; ".join(steps),
        proposal.sources(),
        Claim(logged_name(function), changes_dtypes=bool(plan.casts), must_win=plan.drops_xla),
        tuple(plan_assumptions(function, plan, calls, reads_sizes=reads_sizes)),
        approach="no XLA" if plan.drops_xla else "usual",
        shares_graphs=function.origin is Origin.USER,
    )


def _convert_in_calls(proposal: Proposal, problem: Problem, plan: Plan) -> list[str]:
    tensors = plan.tensors if plan.converts_in_call else {}
    ragged = {each.path for each in problem.remedy.only(AsTensor) if each.is_ragged}
    for draft, call in calls_of(proposal, problem):
        tf = draft.tensorflow(call)
        for path, dtype in {**tensors, **plan.casts}.items():
            convert = "cast" if path in plan.casts else "ragged.constant" if path in ragged else "constant"
            convert_argument(draft, call, problem.function, path, f"{tf}.{convert}({{it}}, {tf}.{dtype})")
    passed = [f"Pass {path} as a tensor of {dtype}" for path, dtype in tensors.items()]
    return passed + [f"Cast {path} to {dtype} before the call" for path, dtype in plan.casts.items()]


def _declare(proposal: Proposal, problem: Problem, plan: Plan) -> str:
    function = problem.function
    option, text = "reduce_retracing", "True"
    if plan.declaration is Declaration.SIGNATURE:
        option, text = "input_signature", _signature(problem, plan)
    if function.origin is Origin.SAVED_MODEL:
        calls = list(calls_of(proposal, problem))
        draft, callee = calls[0][0], calls[0][1].func
        if any(other is not draft or code(call.func) != code(callee) for other, call in calls):
            raise NoEditError("The loaded model is called under several names.")
        tf = draft.tensorflow(callee)
        wrapped = f"{tf}.function({code(callee)}, {option}={_in_terms_of(tf, text)})"
        name_once(draft, [call.func for _, call in calls], f"traced_{last_name(callee) or 'model'}", wrapped)
        return f"Wrap {code(callee)} once, with {option}"
    wrapper = find_wrapper(proposal, function)
    if not (function.reduce_retracing and option == "reduce_retracing"):
        place = wrapper.decorated or wrapper.node
        wrapper.set_option(
            option, text if text == "True" else _in_terms_of(wrapper.draft.tensorflow(place), text)
        )
    return (
        f"Give {function.name} {'an input_signature' if option == 'input_signature' else 'reduce_retracing'}"
    )


def _calls_to_accept(problem: Problem, plan: Plan) -> Sequence[Argument]:
    return with_tensors(
        calls_to_accept(problem.function, problem.culprits, problem.builds), plan.tensors | plan.casts
    )


def _signature(problem: Problem, plan: Plan) -> str:
    if any(each.is_ragged for each in problem.remedy.only(AsTensor)):
        raise NoEditError("No input_signature fits a list whose rows differ in length.")
    signature = input_signature(problem.function, _calls_to_accept(problem, plan))
    if signature is None:
        raise NoEditError("No input_signature fits all its calls.")
    return signature


def _in_terms_of(tensorflow: str, signature: str) -> str:
    """With the user's name for TensorFlow, except inside a dict's keys."""
    return re.sub(r"""('[^']*'|"[^"]*")|\btf\.""", lambda found: found[1] or f"{tensorflow}.", signature)
