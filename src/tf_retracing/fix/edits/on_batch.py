"""Edits for Keras's predict, evaluate and fit of one batch in a loop."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import libcst as cst

from tf_retracing.explain import on_batch
from tf_retracing.fix.edits.candidate import Candidate, Recipe
from tf_retracing.fix.problem import NoEditError, Problem
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.arguments import without_keywords
from tf_retracing.fix.source.file import FUNCTIONS, LOOPS, code, keyword_argument
from tf_retracing.recording import ModelCall
from tf_retracing.recording.calls import LIBRARY, Call

MAX_BATCHES = 4  # Of Keras's default size. Taking more at once could cost too much memory.
_DROPPED = ("verbose", "batch_size", "epochs", "shuffle")
_KEPT = ("x", "y", "sample_weight", "return_dict")


def recipes(problem: Problem) -> Iterator[Recipe]:
    call = problem.lead.model_call
    if call is None:
        raise NoEditError("The pipeline is your own, and only you know what in it may be built once.")
    if problem.lead.library:
        raise NoEditError(f"It is {problem.lead.library} that calls {call.method}(), and not your code.")
    if call.method not in on_batch.METHODS:
        raise NoEditError("The call already takes one batch.")
    if on_batch.retraces(call):
        raise NoEditError(f"On this Keras, {on_batch.METHODS[call.method]} traces on every call too.")
    yield partial(_use_on_batch, problem, call)


def _use_on_batch(problem: Problem, model_call: ModelCall, proposal: Proposal) -> Candidate:
    site, method = problem.sites[0], model_call.method
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, method)
    if not calls or not all(isinstance(call.func, cst.Attribute) for call in calls):
        raise NoEditError(f"Line {site.line} doesn't call {method}() by that name.")
    seen = [each for each in problem.calls if _was_made_by(each, draft, calls)]
    for call in calls:
        _refuse_other_uses(draft, call, method, seen)
        draft.replace(call.func.attr, on_batch.METHODS[method])  # type: ignore[attr-defined]
        draft.rewrite(call, lambda node: without_keywords(node, *_DROPPED))
        if on_batch.averages(model_call):
            _reset_metrics_first(draft, call)
            if method == "evaluate":
                _convert_to_floats(draft, call, seen)
    description = f"Call {on_batch.METHODS[method]} in place of {method}"
    return Candidate(description, proposal.sources(), LIBRARY if method == "fit" else method)


def _was_made_by(seen: Call, draft: Draft, calls: list[cst.Call]) -> bool:
    if seen.site is None:
        return False
    spans = (draft.file.positions[call] for call in calls)
    is_on_line = any(span.start.line <= seen.site[1] <= span.end.line for span in spans)
    return is_on_line and Path(seen.site[0]).name == draft.file.path.name


def _refuse_other_uses(draft: Draft, call: cst.Call, method: str, seen: list[Call]) -> None:
    positional = [each for each in call.args if each.keyword is None]
    others = [
        each.keyword.value
        for each in call.args
        if each.keyword and each.keyword.value not in _DROPPED + _KEPT
    ]
    epochs = keyword_argument(call, "epochs")
    if others or any(each.star for each in call.args) or len(positional) > (1 if method == "predict" else 2):
        raise NoEditError(
            f"The form for one batch doesn't take {others[0] if others else 'those arguments'}."
        )
    allowed = 1 if keyword_argument(call, "batch_size") or method == "evaluate" else MAX_BATCHES
    if any(each.batches > allowed for each in seen) or (epochs and code(epochs.value) != "1"):
        raise NoEditError("Each call takes several batches.")
    is_discarded = isinstance(draft.file.parents[call], cst.Expr)
    verbose = keyword_argument(call, "verbose")
    if method == "fit" and not is_discarded:
        raise NoEditError("The program uses the History that fit() returns.")
    if method != "predict" and is_discarded and not (verbose and code(verbose.value) in ("0", "False")):
        raise NoEditError("Its progress bar is the only place where the loss is shown.")


def _reset_metrics_first(draft: Draft, call: cst.Call) -> None:
    file = draft.file
    statement, model = file.statement_of(call), call.func.value  # type: ignore[attr-defined]
    within = [
        each for each in file.ancestors(call) if each is not statement and file.is_inside(each, statement)
    ]
    runs_once = isinstance(statement, cst.SimpleStatementLine) and not any(
        isinstance(each, LOOPS + FUNCTIONS) for each in within
    )
    if not (runs_once and isinstance(model, cst.Name | cst.Attribute | cst.Subscript)):
        raise NoEditError(
            "This Keras needs reset_metrics() before each call, and that line has no place for it."
        )
    draft.insert(draft.statement(f"{code(model)}.reset_metrics()"), beside=statement)


def _convert_to_floats(draft: Draft, call: cst.Call, seen: list[Call]) -> None:
    """This Keras's test_on_batch gives arrays, which print differently and which JSON refuses."""
    structure = seen[0].structure if seen else ""
    if structure.startswith("{"):
        draft.wrap(call, "dict((name, float(value)) for name, value in {it}.items())")
    else:
        draft.wrap(call, "[float(value) for value in {it}]" if structure.startswith("[") else "float({it})")
