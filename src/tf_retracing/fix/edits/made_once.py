"""Edits for functions, models and objects that are made again and again."""

from collections.abc import Iterator

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import CallOnce, MakeOnce, TraceCaller, WrapOnce
from tf_retracing.fix.edits.call_sites import argument_at, calls_of
from tf_retracing.fix.edits.candidate import Candidate, logged_name
from tf_retracing.fix.edits.python_uses import refuse_effects, refuse_python_uses
from tf_retracing.fix.edits.wrappers import Wrapper, find_definition, find_helper_call, find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import TracedSource, unseen_size_assumptions
from tf_retracing.fix.safety.traced import quoted
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.file import code, find, last_name
from tf_retracing.fix.source.moving import move_statement, name_once
from tf_retracing.fix.verify.evidence import Claim
from tf_retracing.recording.calls import LIBRARY

_VECTORISING = ("jacobian", "batch_jacobian", "vectorized_map")


def wrap_once(action: WrapOnce, proposal: Proposal, source: TracedSource) -> Candidate:
    function = action.function
    wrapper = find_helper_call(proposal, function) or find_wrapper(proposal, function)
    draft, node = wrapper.draft, wrapper.node
    if found := find_definition(proposal, function):
        refuse_effects(found[0].file, found[1])
    statement = draft.file.statement_of(node)
    if wrapper.decorated or (
        _is_plain_assignment(statement) and isinstance(draft.file.parents[node], cst.Assign)
    ):
        try:
            move_statement(draft, statement, together_with=_definition_above(draft, statement, found))
        except NoEditError:
            if wrapper.decorated:
                raise
            _name_wrapper(draft, node)
    else:
        _name_wrapper(draft, node)
    assumptions = tuple(_moving_assumptions(wrapper))
    if function.asked_at:
        helper = quoted(draft.file, node.func if isinstance(node, cst.Call) else node)
        assumptions += (f"{helper} does the same each time, and has no side effect.",)
    if "self." in code(node) and source.has_word(
        "pickle", "copy", "saved_model", "joblib", "multiprocessing"
    ):
        assumptions += ("The object that now holds the tf.function is never copied, pickled or exported.",)
    if function.reduce_retracing:  # It takes effect only now that calls share the function.
        assumptions += tuple(unseen_size_assumptions(source, proposal))
    return Candidate(
        f"Wrap {function.name} once",
        proposal.sources(),
        Claim(logged_name(function)),
        assumptions,
        relaxes_shapes=function.reduce_retracing,
    )


def _moving_assumptions(wrapper: Wrapper) -> Iterator[str]:
    """The wrapper's own options are now worked out once, and earlier."""
    file = wrapper.draft.file
    for option in find(wrapper.node, cst.Arg):
        if file.parents[option] is wrapper.node:
            roots = file.variables(option.value)
            is_fixed = all(
                file.imported_name(each) or each.value in ("True", "False", "None") for each in roots
            )
            is_function = option.keyword is None and not any(find(option.value, cst.Call))
            is_function &= not any(find(option.value, cst.Subscript))
            if not (is_fixed or is_function or isinstance(option.value, cst.Lambda)):
                yield f"{quoted(file, option.value)} is the same each time, and can be worked out earlier."


def _definition_above(
    draft: Draft, statement: cst.BaseStatement, found: tuple[Draft, cst.FunctionDef] | None
) -> cst.FunctionDef | None:
    """A function that is defined in the same block as its wrapper has to move with it."""
    parents = draft.file.parents
    is_beside = found and found[1] is not statement and parents.get(found[1]) is parents[statement]
    return found[1] if found and is_beside else None


def _name_wrapper(draft: Draft, node: cst.BaseExpression) -> None:
    parent = draft.file.parents[node]
    if not (isinstance(node, cst.Call) and any(each.keyword is None for each in node.args)):
        if not isinstance(parent, cst.Call):
            raise NoEditError("The function that it wraps isn't named there.")
        node = parent  # As in tf.function(jit_compile=True)(f).
    wrapped = last_name(node.args[0].value) if node.args else None
    name_once(draft, [node], f"traced_{(wrapped or 'function').strip('_')}", code(node))


def call_once(action: CallOnce, proposal: Proposal, source: TracedSource) -> Candidate:
    method, site = action.method, action.site
    if site is None:
        raise NoEditError(f"Only you know whether one call of the library's {method}() would do.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, method)
    statement = draft.file.statement_of(calls[0]) if calls else None
    if not (statement and isinstance(draft.file.parents[calls[0]], cst.Expr | cst.Assign)):
        raise NoEditError(f"Line {site.line} does more than call {method}().")
    owner = draft.file.parents.get(draft.file.parents[statement])
    if not isinstance(owner, cst.For | cst.While | cst.FunctionDef):
        raise NoEditError(f"The call to {method}() depends on a condition or a context.")
    # Loading a model as a module is imported would surprise its other users.
    move_statement(draft, statement, leaves_functions=method == "compile")
    return Candidate(f"Call {method}() once", proposal.sources(), Claim(LIBRARY), shares_graphs=False)


def trace_caller(action: TraceCaller, proposal: Proposal, source: TracedSource) -> Candidate:
    if (site := action.site) is None:
        raise NoEditError("The call isn't in your code.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, *_VECTORISING)
    caller = draft.file.enclosing(calls[0], cst.FunctionDef) if calls else None
    if caller is None or caller.decorators or any(find(caller.body, cst.Yield)):
        raise NoEditError("That line isn't in a plain function of its own, which could become a tf.function.")
    if any(last_name(each.func) == "numpy" for each in find(caller.body, cst.Call)):
        raise NoEditError(f"{caller.name.value} calls numpy(), which a tf.function can't.")
    refuse_effects(draft.file, caller)
    refuse_python_uses(
        draft.file, caller, [each.name.value for each in caller.params.params if each.name.value != "self"]
    )
    decorator = cst.Decorator(draft.expression(f"{draft.tensorflow(caller)}.function"))
    draft.rewrite(caller, lambda node: node.with_changes(decorators=[decorator]))
    name = caller.name.value
    owner = draft.file.parents.get(draft.file.parents[caller])
    logged = f"{owner.name.value}.{name}" if isinstance(owner, cst.ClassDef) else name
    description = f"Make {name} a tf.function"
    return Candidate(description, proposal.sources(), Claim(logged), shares_graphs=False, newly_traced=name)


def make_once(problem: Problem, action: MakeOnce, proposal: Proposal, source: TracedSource) -> Candidate:
    path = action.path
    for draft, call in calls_of(proposal, problem):
        argument = argument_at(call, problem.function, path)
        is_class = isinstance(argument, cst.Call) and (last_name(argument.func) or "")[:1].isupper()
        if not (is_class or isinstance(argument, cst.Lambda)):
            raise NoEditError(f"{path} isn't a lambda or a new object that is written out in the call.")
        name_once(
            draft, [argument], f"fixed_{path}" if path.isidentifier() else "fixed_argument", code(argument)
        )
    assumption = f"A new {path} would be like the last in every way, and making it has no side effect."
    return Candidate(
        f"Make {path} once", proposal.sources(), Claim(logged_name(problem.function)), (assumption,)
    )


def _is_plain_assignment(statement: cst.BaseStatement) -> bool:
    match statement:
        case cst.SimpleStatementLine(body=[cst.Assign(targets=[cst.AssignTarget(target=cst.Name())])]):
            return True
    return False
