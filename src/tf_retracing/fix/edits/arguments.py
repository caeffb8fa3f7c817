"""Edits for a function whose arguments keep changing: tensors, casts, a signature, or no XLA."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor
from tf_retracing.explain.remedy.python_values import with_tensors
from tf_retracing.explain.remedy.signature import calls_to_accept, input_signature
from tf_retracing.fix.edits.assumptions import other_calls, plain_callers, plan_assumptions
from tf_retracing.fix.edits.bodies import adapt_bodies, adapt_body_exactly
from tf_retracing.fix.edits.call_sites import argument_at, calls_of, convert_argument
from tf_retracing.fix.edits.candidate import Candidate, Recipe, logged_name
from tf_retracing.fix.edits.exact import CastInserter, InexactError, pass_as_tensor, tensor_parameters
from tf_retracing.fix.edits.plans import Plan, TracingOption, plans_for
from tf_retracing.fix.edits.wrappers import find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program, uses_of_wrapper
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import Definition, code, last_name
from tf_retracing.fix.source.moving import name_once
from tf_retracing.fix.verify.evidence import TrialCriteria
from tf_retracing.recording import Argument, Origin


def recipes(problem: Problem) -> list[Recipe]:
    """Return a recipe for each plan, in the order in which to try them."""
    plans = plans_for(problem)
    return [partial(_exact_edit if plan.is_exact else _guessed_edit, problem, plan) for plan in plans]


def _exact_edit(problem: Problem, plan: Plan, proposal: Proposal, program: Program) -> Candidate:
    """Write the edit that may be safe. Raises InexactError if a number or a size could change its meaning."""
    function = problem.function
    if function.origin is not Origin.USER:
        raise InexactError
    wrapper = find_wrapper(proposal, function).node
    definition = _wrapped_definition(program, wrapper)
    uses = uses_of_wrapper(program, wrapper)
    tensors = tensor_parameters(program, definition, function, uses)
    draft = proposal.draft(str(program.file_of(definition).path))
    # A reduce_retracing that was already there takes effect only once calls can share a graph.
    relaxes = plan.option is not TracingOption.NONE or function.reduce_retracing
    adapt_body_exactly(CastInserter(draft, program, definition, tensors), problem, relaxes)
    assumptions = list(plain_callers(program, definition, wrapper)) if draft.has_changes else []
    steps = [f"Pass {path} as a tensor" for path in plan.tensors]
    if plan.tensors:
        calls = list(calls_of(proposal, problem))
        _convert_exactly(calls, problem)
        assumptions += other_calls(program, uses, [call for _, call in calls])
    if plan.option is not TracingOption.NONE:
        steps.append(_set_option(proposal, problem, plan))
    return Candidate(
        "; ".join(steps),
        proposal.sources(),
        TrialCriteria(logged_name(function)),
        tuple(assumptions),
        relaxes_shapes=relaxes,
        untouched=changing_strings(problem).difference(plan.tensors),
    )


def _wrapped_definition(program: Program, wrapper: cst.BaseExpression) -> Definition:
    wrapped: cst.CSTNode | None = program.file_of(wrapper).decorated_by(wrapper)
    if not wrapped and isinstance(wrapper, cst.Call) and wrapper.args:
        wrapped = program.binding(wrapper.args[0].value) or wrapper.args[0].value
    if not isinstance(wrapped, cst.FunctionDef | cst.Lambda):
        raise InexactError
    return wrapped


def _convert_exactly(calls: Sequence[tuple[Draft, cst.Call]], problem: Problem) -> None:
    arguments: dict[Draft, list[cst.BaseExpression]] = defaultdict(list)
    for (draft, call), action in itertools.product(calls, problem.remedy.only(AsTensor)):
        arguments[draft].append(argument_at(call, problem.function, action.path))
    for draft, own in arguments.items():
        pass_as_tensor(draft, own)


def changing_strings(problem: Problem) -> frozenset[str]:
    """Return the arguments that are strings and that change."""
    changes = problem.fault.changes if problem.fault else ()
    return frozenset(change.path for change in changes for node in change.nodes if node.type_name == "str")


def _guessed_edit(problem: Problem, plan: Plan, proposal: Proposal, program: Program) -> Candidate:
    """Write an edit with the dtypes that a plan guesses. Such an edit is always unsafe."""
    function, steps = problem.function, []
    reads_sizes = adapt_bodies(proposal, problem, plan)
    if plan.casts or (plan.tensors and plan.converts_in_call):
        steps += _convert_in_calls(proposal, problem, plan)
    if plan.option is not TracingOption.NONE:
        steps.append(_set_option(proposal, problem, plan))
    if reads_sizes:
        steps.append("Read the sizes that vary with tf.shape")
    if plan.drops_xla:
        find_wrapper(proposal, function).drop_xla()
        steps.append(f"Drop jit_compile from {function.name}")
    calls = _calls_to_accept(problem, plan) if plan.option is TracingOption.SIGNATURE else []
    return Candidate(
        "; ".join(steps),
        proposal.sources(),
        TrialCriteria(logged_name(function), changes_dtypes=bool(plan.casts), must_be_faster=plan.drops_xla),
        tuple(plan_assumptions(function, plan, calls, reads_sizes=reads_sizes)),
        shares_graphs=function.origin is Origin.USER,
        untouched=changing_strings(problem).difference(plan.tensors),
    )


def _convert_in_calls(proposal: Proposal, problem: Problem, plan: Plan) -> list[str]:
    """Convert or cast the arguments in each call, and return a description of each change."""
    tensors = plan.tensors if plan.converts_in_call else {}
    ragged = {action.path for action in problem.remedy.only(AsTensor) if action.is_ragged}
    for draft, call in calls_of(proposal, problem):
        tf = draft.tensorflow(call)
        for path, dtype in {**tensors, **plan.casts}.items():
            convert = "cast" if path in plan.casts else "ragged.constant" if path in ragged else "constant"
            convert_argument(draft, call, problem.function, path, f"{tf}.{convert}({{it}}, {tf}.{dtype})")
    passed = [f"Pass {path} as a tensor of {dtype}" for path, dtype in tensors.items()]
    return passed + [f"Cast {path} to {dtype} before the call" for path, dtype in plan.casts.items()]


def _set_option(proposal: Proposal, problem: Problem, plan: Plan) -> str:
    """Give the function an `input_signature` or `reduce_retracing`, and return a description of that."""
    function, is_signature = problem.function, plan.option is TracingOption.SIGNATURE
    option, text = (
        ("input_signature", _signature(problem, plan)) if is_signature else ("reduce_retracing", "True")
    )
    if function.origin is Origin.SAVED_MODEL:
        return _wrap_loaded_model(proposal, problem, option, text)
    wrapper = find_wrapper(proposal, function)
    if is_signature:
        tf = wrapper.draft.tensorflow(wrapper.decorated or wrapper.node)
        wrapper.set_option(option, _in_terms_of(tf, text))
    elif not function.reduce_retracing:
        wrapper.set_option(option, text)
    return f"Give {function.name} {'an input_signature' if is_signature else option}"


def _wrap_loaded_model(proposal: Proposal, problem: Problem, option: str, text: str) -> str:
    calls = list(calls_of(proposal, problem))
    draft, callee = calls[0][0], calls[0][1].func
    if any(other is not draft or code(call.func) != code(callee) for other, call in calls):
        raise NoEditError("The loaded model is called under several names.")
    tf = draft.tensorflow(callee)
    wrapped = f"{tf}.function({code(callee)}, {option}={_in_terms_of(tf, text)})"
    name_once(draft, [call.func for _, call in calls], f"traced_{last_name(callee) or 'model'}", wrapped)
    return f"Wrap {code(callee)} once, with {option}"


def _calls_to_accept(problem: Problem, plan: Plan) -> Sequence[Argument]:
    """Return the recorded calls that a signature must accept, as they will be after the edit."""
    calls = calls_to_accept(problem.function, problem.culprits, problem.builds)
    return with_tensors(calls, plan.tensors | plan.casts)


def _signature(problem: Problem, plan: Plan) -> str:
    if any(action.is_ragged for action in problem.remedy.only(AsTensor)):
        raise NoEditError("No input_signature fits a list whose rows differ in length.")
    signature = input_signature(problem.function, _calls_to_accept(problem, plan))
    if signature is None:
        raise NoEditError("No input_signature fits all its calls.")
    return signature


def _in_terms_of(tensorflow: str, signature: str) -> str:
    """Return a signature's text with the user's name for TensorFlow in place of `tf`, except in strings."""
    return re.sub(r"""('[^']*'|"[^"]*")|\btf\.""", lambda found: found[1] or f"{tensorflow}.", signature)
