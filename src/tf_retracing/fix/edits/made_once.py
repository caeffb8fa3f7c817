"""Edits for functions, models and objects that are made again and again."""

from collections.abc import Iterator

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import CallOnce, MakeOnce, TraceCaller, WrapOnce
from tf_retracing.fix.edits.call_sites import argument_at, calls_of
from tf_retracing.fix.edits.candidate import Candidate, logged_name, passed_values
from tf_retracing.fix.edits.wrappers import Wrapper, find_definition, find_helper_call, find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import LOOPS, code, find, last_name
from tf_retracing.fix.source.moving import move_statement, name_once
from tf_retracing.fix.verify.evidence import TrialCriteria
from tf_retracing.recording.calls import LIBRARY

_VECTORISING = ("jacobian", "batch_jacobian", "vectorized_map")
_EQUAL_NUMBERS = "No argument takes equal values of different types, such as 0 and 0.0, which share a graph."


def wrap_once(problem: Problem, action: WrapOnce, proposal: Proposal, program: Program) -> Candidate:
    """Move a `tf.function` to where it is made once."""
    function = action.function
    wrapper = find_helper_call(proposal, function) or find_wrapper(proposal, function)
    draft, node = wrapper.draft, wrapper.node
    found = find_definition(proposal, function)
    statement = draft.file.statement_of(node)
    is_assigned = _is_plain_assignment(statement) and isinstance(draft.file.parents[node], cst.Assign)
    if wrapper.decorated or is_assigned:
        try:
            move_statement(draft, statement, together_with=_definition_above(draft, statement, found))
        except NoEditError:
            if wrapper.decorated:
                raise
            _name_wrapper(draft, node)
    else:
        _name_wrapper(draft, node)
    passes_numbers = any(value.type_name in ("int", "float", "bool") for value in passed_values(problem))
    return Candidate(
        f"Wrap {function.name} once",
        proposal.sources(),
        TrialCriteria(logged_name(function)),
        (*_moving_assumptions(program, wrapper), *([_EQUAL_NUMBERS] if passes_numbers else ())),
        relaxes_shapes=function.reduce_retracing,  # That option had no effect on a function used once.
    )


def _moving_assumptions(program: Program, wrapper: Wrapper) -> Iterator[str]:
    """Yield what is assumed by making the wrapper once, and earlier than the program made it."""
    file, node = wrapper.draft.file, wrapper.node
    if not file.is_tf_function(node):
        yield f"{program.quoted(getattr(node, 'func', node))} always does the same, and has no side effect."
    names = [name for name in file.variables(node) if not program.library_name(name)]
    for option in (argument for argument in getattr(node, "args", ()) if argument.keyword):
        if any(file.is_inside(name, option) for name in names):
            yield f"{program.quoted(option)} can be evaluated earlier, and always gives the same."
    if any(name.value == "self" for name in names):
        yield "The object that now holds the tf.function is never copied, pickled or exported."
    for binding in (binding for name in names for binding in file.bindings(name.value, name)):
        # The wrapper may leave a branch or a loop behind, and whatever it names must exist by then.
        blocks = (block for block in file.ancestors(binding) if isinstance(block, (cst.If, cst.Try, *LOOPS)))
        if not all(file.is_inside(node, block) for block in blocks):
            yield f"{program.quoted(file.statement_of(binding))} always runs before the tf.function is made."


def _definition_above(
    draft: Draft, statement: cst.BaseStatement, found: tuple[Draft, cst.FunctionDef] | None
) -> cst.FunctionDef | None:
    """Return the wrapped function if it is defined in its wrapper's block, since it then has to move too."""
    parents = draft.file.parents
    is_beside = found and found[1] is not statement and parents.get(found[1]) is parents[statement]
    return found[1] if found and is_beside else None


def _name_wrapper(draft: Draft, node: cst.BaseExpression) -> None:
    """Assign a `tf.function(...)` expression to a new name once, and use that name in its place."""
    parent = draft.file.parents[node]
    if not (isinstance(node, cst.Call) and any(argument.keyword is None for argument in node.args)):
        if not isinstance(parent, cst.Call):
            raise NoEditError("That line doesn't name the function that the tf.function wraps.")
        node = parent  # As in tf.function(jit_compile=True)(f).
    wrapped = last_name(node.args[0].value) if node.args else None
    name_once(draft, [node], f"traced_{(wrapped or 'function').strip('_')}", code(node))


def call_once(action: CallOnce, proposal: Proposal, program: Program) -> Candidate:
    """Move a call such as `compile()` or `tf.saved_model.load()` out of its loop."""
    method, site = action.method, action.site
    if site is None:
        raise NoEditError(f"Only you know whether one call of the library's {method}() would do.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, method)
    statement = draft.file.statement_of(calls[0]) if calls else None
    if not (statement and isinstance(draft.file.parents[calls[0]], cst.Expr | cst.Assign)):
        raise NoEditError(f"Line {site.line} does more than call {method}().")
    if not isinstance(draft.file.owner_of(statement), cst.For | cst.While | cst.FunctionDef):
        raise NoEditError(f"The call to {method}() depends on a condition or a context.")
    # A load stays inside its function, or else merely importing the module would load the model.
    move_statement(draft, statement, leaves_functions=method == "compile")
    assumption = f"{method}() gets the same arguments each time, and nothing needs its result to be new."
    description = f"Call {method}() once"
    return Candidate(
        description, proposal.sources(), TrialCriteria(LIBRARY), (assumption,), shares_graphs=False
    )


def trace_caller(action: TraceCaller, proposal: Proposal, program: Program) -> Candidate:
    """Make a `tf.function` of the plain function that takes a Jacobian or calls `vectorized_map`."""
    if (site := action.site) is None:
        raise NoEditError("The call isn't in your code.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, *_VECTORISING)
    caller = draft.file.enclosing(calls[0], cst.FunctionDef) if calls else None
    if caller is None or caller.decorators or any(find(caller.body, cst.Yield)):
        raise NoEditError("That line isn't in a plain function of its own, which could become a tf.function.")
    if any(last_name(call.func) == "numpy" for call in find(caller.body, cst.Call)):
        raise NoEditError(f"{caller.name.value} calls numpy(), which a tf.function can't.")
    decorator = cst.Decorator(draft.expression(f"{draft.tensorflow(caller)}.function"))
    draft.rewrite(caller, lambda node: node.with_changes(decorators=[decorator]))
    name = caller.name.value
    owner = draft.file.owner_of(caller)
    logged = f"{owner.name.value}.{name}" if isinstance(owner, cst.ClassDef) else name
    description = f"Make {name} a tf.function"
    assumption = f"The Python in {name} has no side effect, and reads nothing that changes between calls."
    return Candidate(
        description,
        proposal.sources(),
        TrialCriteria(logged),
        (assumption,),
        shares_graphs=False,
        newly_traced=name,
    )


def make_once(problem: Problem, action: MakeOnce, proposal: Proposal, program: Program) -> Candidate:
    """Make an object or a lambda once, in place of a new one in every call."""
    path = action.path
    for draft, call in calls_of(proposal, problem):
        argument = argument_at(call, problem.function, path)
        is_class = isinstance(argument, cst.Call) and (last_name(argument.func) or "")[:1].isupper()
        if not (is_class or isinstance(argument, cst.Lambda)):
            raise NoEditError(f"{path} isn't a lambda or a new object that is written out in the call.")
        name_once(draft, [argument], f"fixed_{path if path.isidentifier() else 'argument'}", code(argument))
    assumption = f"A new {path} would be like the last in every way, and making it has no side effect."
    criteria = TrialCriteria(logged_name(problem.function))
    return Candidate(f"Make {path} once", proposal.sources(), criteria, (assumption,))


def _is_plain_assignment(statement: cst.BaseStatement) -> bool:
    match statement:
        case cst.SimpleStatementLine(body=[cst.Assign(targets=[cst.AssignTarget(target=cst.Name())])]):
            return True
    return False
