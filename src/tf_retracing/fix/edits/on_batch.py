"""Edits for Keras's predict, evaluate and fit of one batch in a loop."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import OnBatch
from tf_retracing.fix.edits.candidate import Candidate
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import TracedSource
from tf_retracing.fix.safety.traced import quoted
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.arguments import without_keywords
from tf_retracing.fix.source.file import code, find, keyword_argument, last_name
from tf_retracing.fix.verify.evidence import Claim
from tf_retracing.recording.calls import LIBRARY, Batches

BATCH_SIZE = 32  # Keras's default.
MAX_ROWS = 4 * BATCH_SIZE  # For predict. Taking more at once could cost too much memory.
_DROPPED = ("verbose", "batch_size", "epochs", "shuffle")
_KEPT = ("x", "y", "sample_weight", "return_dict")


def use_on_batch(problem: Problem, action: OnBatch, proposal: Proposal, source: TracedSource) -> Candidate:
    site, method, quick = action.site, action.method, action.replacement
    if site is None:
        raise NoEditError(f"The call to {method}() isn't in your code.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, method)
    if not calls or not all(isinstance(call.func, cst.Attribute) for call in calls):
        raise NoEditError(f"Line {site.line} doesn't call {method}() by that name.")
    for call in calls:
        _refuse_other_uses(draft, call, method)
    seen = [each for each in problem.observed.batches if _was_made_by(each, draft, calls)]
    types = {kind for each in seen for kind in each.types} or {"array"}
    rows = max((each.rows for each in seen), default=0)
    limit = _batch_size(calls[0])
    fits = limit is None or rows <= limit
    if not fits and (method != "predict" or keyword_argument(calls[0], "batch_size") or rows > MAX_ROWS):
        raise NoEditError("Each call takes several batches.")
    assumptions = list(_catches(source, draft, calls, action))
    is_guarded = fits and "other" not in types
    if _is_spread(calls) and not is_guarded:
        raise NoEditError("The call doesn't write out its arguments, and its input isn't one batch.")
    if is_guarded:
        _call_helper(draft, calls, action, _guard(draft, calls, types, method))
        description = f"Call {quick} in place of {method} where the input is one batch"
    else:
        _call_directly(draft, calls, action)
        assumptions.insert(
            0, f"The input on line {draft.file.original_line_of(calls[0])} always fits in one batch."
        )
        description = f"Call {quick} in place of {method}"
    claim = Claim(LIBRARY if method == "fit" else method)
    return Candidate(description, proposal.sources(), claim, tuple(assumptions), shares_graphs=False)


def _catches(source: TracedSource, draft: Draft, calls: Sequence[cst.Call], action: OnBatch) -> Iterator[str]:
    """The ways in which the two forms differ, where the program shows a sign of meeting one."""
    if source.has_word("Strategy", "get_strategy", "distribute_dataset"):
        yield "No distribution strategy is in use, which would give each replica the whole batch."
    if action.method != "fit":
        return
    if source.has_word("use_ema"):
        yield (
            f"The optimizer {'always has' if action.after else 'never has'} use_ema, whose averages fit() "
            "writes back."
        )
    models = {last_name(call.func.value) for call in calls}  # type: ignore[attr-defined]
    for file, node in source.nodes(cst.Attribute):
        is_models = node.attr.value == "history" and last_name(node.value) in {"model", *models}
        if is_models or (node.attr.value == "params" and _uses_result(draft, calls)):
            yield f"{quoted(file, node)} needs nothing that only fit() sets."


def _is_spread(calls: Sequence[cst.Call]) -> bool:
    """Whether `*args` or `**kwargs` hides what is passed, so that only the running program can check it."""
    return any(each.star for call in calls for each in call.args)


def _uses_result(draft: Draft, calls: Sequence[cst.Call]) -> bool:
    return not all(isinstance(draft.file.parents[call], cst.Expr) for call in calls)


def _was_made_by(seen: Batches, draft: Draft, calls: list[cst.Call]) -> bool:
    spans = (draft.file.positions[call] for call in calls)
    is_on_line = any(span.start.line <= seen.site[1] <= span.end.line for span in spans)
    return is_on_line and Path(seen.site[0]).name == draft.file.path.name


def _batch_size(call: cst.Call) -> int | None:
    """None if only the running program knows."""
    given = keyword_argument(call, "batch_size")
    if given is None:
        return BATCH_SIZE
    return given.value.evaluated_value if isinstance(given.value, cst.Integer) else None


def _refuse_other_uses(draft: Draft, call: cst.Call, method: str) -> None:
    positional = [each for each in call.args if each.keyword is None and not each.star]
    keywords = [each.keyword.value for each in call.args if each.keyword]
    others = [each for each in keywords if each not in _DROPPED + _KEPT]
    epochs = keyword_argument(call, "epochs")
    if others or len(positional) > (1 if method == "predict" else 2):
        raise NoEditError(
            f"The form for one batch doesn't take {others[0] if others else 'those arguments'}."
        )
    if epochs and code(epochs.value) != "1":
        raise NoEditError("Each call takes several batches.")
    is_discarded = isinstance(draft.file.parents[call], cst.Expr)
    verbose = keyword_argument(call, "verbose")
    is_quiet = code(verbose.value) in ("0", "False") if verbose else _is_spread([call])
    if (method == "fit" or (method == "evaluate" and is_discarded)) and not is_quiet:
        raise NoEditError("Its progress bar is the only place where the loss is shown.")


def _call_directly(draft: Draft, calls: Sequence[cst.Call], action: OnBatch) -> None:
    if action.before or action.after or (action.method == "fit" and _uses_result(draft, calls)):
        _call_helper(draft, calls, action, None)
        return
    for call in calls:
        draft.replace(call.func.attr, action.replacement)  # type: ignore[attr-defined]
        draft.rewrite(call, lambda node: without_keywords(node, *_DROPPED))


def _guard(draft: Draft, calls: Sequence[cst.Call], types: set[str], method: str) -> list[str]:
    """Lines that test for one batch. Other kinds of input, such as a dataset, go the old way."""
    top = draft.top_statement(calls[0])
    classes = {"array": ("numpy", "ndarray"), "tensor": ("tensorflow", "Tensor")}
    names = [
        f"{draft.package(classes[each][0], top)}.{classes[each][1]}" for each in classes if each in types
    ]
    kinds = names[0] if len(names) == 1 else f"({', '.join(names)})"
    keywords = {each.keyword.value for call in calls for each in call.args if each.keyword}
    lines, limit = [], str(BATCH_SIZE)
    if "batch_size" in keywords or _is_spread(calls):
        lines, limit = [f'batch_size = options.get("batch_size") or {BATCH_SIZE}'], "batch_size"
    if "nest" in types:
        lines.append(f"parts = {draft.tensorflow(top)}.nest.flatten(x)")
        test = f"all(isinstance(each, {kinds}) and 0 < len(each) <= {limit} for each in parts)"
    else:
        test = f"isinstance(x, {kinds}) and 0 < len(x) <= {limit}"
    if not keywords & set(_DROPPED):  # Other libraries' models have a method of the same name.
        test += ' and hasattr(model, "predict_on_batch")'
    if _is_spread(calls):
        known = ", ".join(f'"{each}"' for each in dict.fromkeys(["verbose", "batch_size", *sorted(keywords)]))
        is_quiet = "" if method == "predict" else ' and options.get("verbose") == 0'
        lines.append(f"is_plain = not more and options.keys() <= {{{known}}}{is_quiet}")
        test = f"is_plain and {test}"
    return [*lines, f"if {test}:"]


def _call_helper(draft: Draft, calls: Sequence[cst.Call], action: OnBatch, guard: list[str] | None) -> None:
    """Calls that need the same helper share it."""
    file, method = draft.file, action.method
    keywords = [each.keyword.value for call in calls for each in call.args if each.keyword]
    kept = [each for each in _KEPT[2:] if each in keywords]
    data = "x" if method == "predict" else "x, y"
    passed = ", ".join([data, *(f'{each}=options.get("{each}")' for each in kept)])
    body = _quick_lines(draft, calls, action, passed)
    indent = file.module.default_indent
    rest = "*more, **options" if _is_spread(calls) else "**options"
    if guard:
        body = [*guard, *(indent + line for line in body), f"return model.{method}({data}, {rest})"]
    body.insert(0, f'"""{method}() builds a pipeline on every call, which one batch doesn\'t need."""')

    def helper(name: str) -> str:
        header = f"def {name}(model, {data.replace('y', 'y=None')}, {rest}):"
        return file.module.default_newline.join([header, *(indent + line for line in body)])

    top = draft.top_statement(calls[0])
    earlier = [
        each for each in find(file.module, cst.FunctionDef) if each.name.value.startswith(f"quick_{method}")
    ]
    twins = [each for each in earlier if helper(each.name.value) in file.module.code_for_node(each)]
    name = twins[0].name.value if twins else file.unused_name(f"quick_{method}")
    if not twins or file.line_of(twins[0]) > file.line_of(top):
        draft.insert(draft.statement(helper(name)), beside=top)
        for twin in twins:
            draft.remove(twin)
    for call in calls:
        draft.rewrite(call, partial(_through, name))


def _quick_lines(draft: Draft, calls: Sequence[cst.Call], action: OnBatch, passed: str) -> list[str]:
    method, top = action.method, draft.top_statement(calls[0])
    call = f"model.{action.replacement}({passed})"
    lines = [action.before] if action.before else []
    after = [action.after] if action.after else []
    if method == "fit" and _uses_result(draft, calls):
        return [
            *lines,
            f"logs = model.train_on_batch({passed}, return_dict=True)",
            *after,
            f"history = {draft.tensorflow(top)}.keras.callbacks.History()",
            "history.epoch, history.history = [0], {name: [float(logs[name])] for name in logs}",
            "return history",
        ]
    if method == "evaluate" and lines:  # This Keras gives arrays, which print differently and JSON refuses.
        call = f"{draft.tensorflow(top)}.nest.map_structure(float, {call})"
    return [*lines, call, *after, "return None"] if after else [*lines, f"return {call}"]


def _through(helper: str, call: cst.Call) -> cst.Call:
    """`helper(model, …)` for `model.method(…)`."""
    gap = call.whitespace_before_args
    space = gap if isinstance(gap, cst.ParenthesizedWhitespace) else cst.SimpleWhitespace(" ")
    if isinstance(space, cst.ParenthesizedWhitespace):
        space = space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
    model = cst.Arg(call.func.value, comma=cst.Comma(whitespace_after=space))  # type: ignore[attr-defined]
    return call.with_changes(func=cst.Name(helper), args=[model, *call.args])
