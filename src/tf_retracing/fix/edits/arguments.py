"""Edits for a function whose arguments keep changing: tensors, casts, a signature, or no XLA."""

import re
from collections.abc import Iterator
from functools import partial

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import SEQUENCES, Variation
from tf_retracing.explain.python_values import list_shape, with_tensor
from tf_retracing.explain.signature import input_signature
from tf_retracing.fix.edits.bodies import mend_body
from tf_retracing.fix.edits.call_sites import argument_at, calls_of
from tf_retracing.fix.edits.candidate import Candidate, Recipe, logged_name
from tf_retracing.fix.edits.plans import Declaration, Plan, changes_of, plans_for
from tf_retracing.fix.edits.wrappers import find_definition, find_wrapper
from tf_retracing.fix.problem import NoEditError, Problem
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.source.file import code, last_name
from tf_retracing.fix.source.moving import name_once
from tf_retracing.recording import Argument, Origin


def recipes(problem: Problem) -> Iterator[Recipe]:
    return (partial(_carry_out, problem, plan) for plan in plans_for(problem))


def _carry_out(problem: Problem, plan: Plan, proposal: Proposal) -> Candidate:
    function, steps = problem.function, []
    if found := find_definition(proposal, function):
        mend_body(*found, problem, plan)
    if plan.casts or (plan.tensors and plan.converts_in_call):
        steps += _convert_in_calls(proposal, problem, plan)
    if plan.declaration is not Declaration.NONE:
        steps.append(_declare(proposal, problem, plan))
    if plan.drops_xla:
        find_wrapper(proposal, function).drop_xla()
        steps.append(f"Drop jit_compile from {function.name}")
    return Candidate(
        "; ".join(steps),
        proposal.sources(),
        logged_name(function),
        approach="no XLA" if plan.drops_xla else "usual",
        must_win=plan.drops_xla,
        changes_dtypes=bool(plan.casts),
    )


def _convert_in_calls(proposal: Proposal, problem: Problem, plan: Plan) -> list[str]:
    tensors = plan.tensors if plan.converts_in_call else {}
    ragged = {each.path for each in changes_of(problem) if _is_ragged(each)}
    for draft, call in calls_of(proposal, problem):
        tf = draft.tensorflow(call)
        for path, dtype in {**tensors, **plan.casts}.items():
            convert = "cast" if path in plan.casts else "ragged.constant" if path in ragged else "constant"
            draft.wrap(argument_at(call, problem.function, path), f"{tf}.{convert}({{it}}, {tf}.{dtype})")
    passed = [f"Pass {path} as a tensor of {dtype}" for path, dtype in tensors.items()]
    return passed + [f"Cast {path} to {dtype} before the call" for path, dtype in plan.casts.items()]


def _is_ragged(change: Variation) -> bool:
    lists = [node for node in change.nodes if node.type_name in SEQUENCES]
    return change.cause == Cause.PYTHON_VALUE and None in map(list_shape, lists)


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


def _signature(problem: Problem, plan: Plan) -> str:
    """It must accept every call of that code, those that weren't to blame included."""
    builds = [build for process in problem.processes for build in process.builds]
    calls = [each.arguments for each in builds if each.function.definition == problem.function.definition]
    if problem.function.source is None:  # Libraries' functions share a definition.
        calls = [build.arguments for build in problem.culprits]
    if any(map(_is_ragged, changes_of(problem))):
        raise NoEditError("No input_signature fits a list whose rows differ in length.")
    signature = input_signature(problem.function, [_converted(call, plan) for call in calls if call])
    if signature is None:
        raise NoEditError("No input_signature fits all its calls.")
    return signature


def _converted(call: Argument, plan: Plan) -> Argument:
    for path, dtype in {**plan.tensors, **plan.casts}.items():
        call = with_tensor(call, path, dtype)
    return call


def _in_terms_of(tensorflow: str, signature: str) -> str:
    """With the user's name for TensorFlow, except inside a dict's keys."""
    return re.sub(r"""('[^']*'|"[^"]*")|\btf\.""", lambda found: found[1] or f"{tensorflow}.", signature)
