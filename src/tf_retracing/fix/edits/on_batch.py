"""Edits for Keras's predict, evaluate and fit of one batch in a loop.

The edit adds a helper such as `quick_predict`. Its *guard* checks the model and the input on every call, and
the helper uses the `_on_batch` method only if they pass. Without a guard, the edit is unsafe.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import OnBatch
from tf_retracing.fix.edits.candidate import Candidate
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program, calling_path_assumptions, condensed
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.arguments import without_keywords
from tf_retracing.fix.source.file import code, keyword_argument
from tf_retracing.fix.verify.evidence import TrialCriteria
from tf_retracing.recording.calls import LIBRARY, Batches

BATCH_SIZE = 32  # Keras's default.
MAX_ROWS = 4 * BATCH_SIZE  # predict may merge this many rows into one batch. More could exhaust memory.
_DROPPED = ("verbose", "batch_size", "epochs", "shuffle")  # The `_on_batch` methods lack these options.
# The methods of a model that must not be overridden.
_STOCK_METHODS = {
    "predict": ("predict", "predict_on_batch", "predict_step", "make_predict_function"),
    "evaluate": ("evaluate", "test_on_batch", "test_step", "make_test_function"),
    "fit": ("fit", "train_on_batch", "train_step", "make_train_function"),
}
_ONLY_FIT = (
    "Your program doesn't rely on fit() to set model.history, to notice a change to the optimizer's use_ema, "
    "or to shuffle the rows. Shuffling changes seeded draws, such as dropout's."
)
_PASSED_ON = ("sample_weight", "return_dict")
_KEPT = ("x", "y", *_PASSED_ON)
_CLASSES = {"array": "ndarray", "tensor": "Tensor"}


def use_on_batch(problem: Problem, action: OnBatch, proposal: Proposal, program: Program) -> Candidate:
    """Replace predict, evaluate or fit by its form for one batch, behind a check of the input if possible."""
    site, method, quick = action.site, action.method, action.replacement
    if site is None:
        raise NoEditError(f"The call to {method}() isn't in your code.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, method)
    if not calls or not all(isinstance(call.func, cst.Attribute) for call in calls):
        raise NoEditError(f"Line {site.line} doesn't call {method}() by that name.")
    for call in calls:
        _refuse_other_uses(draft, call, method)
    seen = [batches for batches in problem.observed.batches if _was_made_by(batches, draft, calls)]
    if not seen:  # `explain` counts the edits without a trial, so it has no record of the batches.
        seen = [
            Batches(site[:2], frozenset({"array"}), 0, frozenset({"float64"}), method != "predict", "keras")
        ]
    rows = max(batches.rows for batches in seen)
    limit = _batch_size(calls[0])
    is_one_batch = limit is None or rows <= limit
    can_merge = method == "predict" and not keyword_argument(calls[0], "batch_size") and rows <= MAX_ROWS
    if not (is_one_batch or can_merge):
        raise NoEditError("Each call takes several batches.")
    assumptions = condensed(calling_path_assumptions(program, [call.func for call in calls]))
    assumptions += [_ONLY_FIT] if method == "fit" else []
    if program.has_word("steps_per_execution"):
        assumptions.append("steps_per_execution is always 1.")
    if is_one_batch and not any("other" in batches.types for batches in seen):
        _call_helper(draft, calls, action, _guard(draft, calls, seen, method))
        if _has_other_floats(seen) and any(batches.types != {"array"} for batches in seen):
            assumptions.append(f"The model converts its input to float32, as {method}() may do for it.")
        description = f"Call {quick} in place of {method} where the input is one batch"
    elif _has_star_arguments(calls):
        raise NoEditError("The call uses *args or **kwargs, and its input isn't one batch.")
    else:
        _call_directly(draft, calls, action)
        line = draft.file.original_line_of(calls[0])
        assumptions.insert(0, f"The call on line {line} always gives one batch to a plain Keras model.")
        description = f"Call {quick} in place of {method}"
    bars = (call for call in calls if not _is_quiet(call))
    return Candidate(
        description,
        proposal.sources(),
        TrialCriteria(LIBRARY if method == "fit" else method),
        tuple(assumptions),
        shares_graphs=False,
        stops=tuple(f"{program.quoted(call.func)} shows no progress bar for one batch." for call in bars),
    )


def _keywords(calls: Sequence[cst.Call]) -> set[str]:
    return {argument.keyword.value for call in calls for argument in call.args if argument.keyword}


def _is_quiet(call: cst.Call) -> bool:
    verbose = keyword_argument(call, "verbose")
    return verbose is not None and code(verbose.value) in ("0", "False")


def _has_star_arguments(calls: Sequence[cst.Call]) -> bool:
    """Return whether `*args` or `**kwargs` hides what is passed, so that only a guard can check it."""
    return any(argument.star for call in calls for argument in call.args)


def _uses_result(draft: Draft, calls: Sequence[cst.Call]) -> bool:
    return not all(isinstance(draft.file.parents[call], cst.Expr) for call in calls)


def _was_made_by(seen: Batches, draft: Draft, calls: list[cst.Call]) -> bool:
    spans = (draft.file.positions[call] for call in calls)
    is_on_line = any(span.start.line <= seen.site[1] <= span.end.line for span in spans)
    return is_on_line and Path(seen.site[0]).name == draft.file.path.name


def _batch_size(call: cst.Call) -> int | None:
    """Return a call's batch size, or None if it isn't a literal."""
    given = keyword_argument(call, "batch_size")
    if given is None:
        return BATCH_SIZE
    return given.value.evaluated_value if isinstance(given.value, cst.Integer) else None


def _refuse_other_uses(draft: Draft, call: cst.Call, method: str) -> None:
    """Raise NoEditError if a call asks for something that the `_on_batch` method doesn't do."""
    positional = [argument for argument in call.args if argument.keyword is None and not argument.star]
    others = sorted(_keywords([call]).difference(_DROPPED, _KEPT))
    epochs = keyword_argument(call, "epochs")
    if others or len(positional) > (1 if method == "predict" else 2):
        refused = others[0] if others else "those arguments"
        raise NoEditError(f"The form for one batch doesn't take {refused}.")
    if epochs and code(epochs.value) != "1":
        raise NoEditError("The call may run more than one epoch.")
    is_quiet = _is_quiet(call) or (_has_star_arguments([call]) and not keyword_argument(call, "verbose"))
    if (method == "fit" or (method == "evaluate" and not _uses_result(draft, [call]))) and not is_quiet:
        raise NoEditError("Only the progress bar shows the loss, and the edit would remove it.")


def _call_directly(draft: Draft, calls: Sequence[cst.Call], action: OnBatch) -> None:
    """Call the `_on_batch` method with no guard, through a helper only if one call isn't enough."""
    if action.before or action.after or (action.method == "fit" and _uses_result(draft, calls)):
        _call_helper(draft, calls, action, None)
        return
    for call in calls:
        draft.replace(call.func.attr, action.replacement)  # type: ignore[attr-defined]
        draft.rewrite(call, lambda node: without_keywords(node, *_DROPPED))


def _guard(draft: Draft, calls: Sequence[cst.Call], seen: Sequence[Batches], method: str) -> list[str]:
    """Return the helper's checks, which leave any input unlike the verified ones to the original method."""
    types = {name for batches in seen for name in batches.types}
    packages = {"keras": seen[0].keras, "array": "numpy", "tensor": "tensorflow", "nest": "tensorflow"}
    names = {key: draft.package_in_helper(packages[key], calls[0]) for key in ("keras", *sorted(types))}
    lines = sorted({line for _, imports in names.values() for line in imports})
    classes = [f"{names[key][0]}.{name}" for key, name in _CLASSES.items() if key in types]
    kinds = classes[0] if len(classes) == 1 else f"({', '.join(classes)})"
    dtypes = _string_literals(sorted({dtype for batches in seen for dtype in batches.dtypes}))
    keywords = _keywords(calls)
    data = ["x", *(["y"] if any(batches.has_labels for batches in seen) else [])]
    data += ['options.get("sample_weight")'] if "sample_weight" in keywords else []
    parts = f"[{', '.join(data)}]"
    if "nest" in types:
        parts = f"{names['nest'][0]}.nest.flatten({parts})"
    may_set_size = "batch_size" in keywords or _has_star_arguments(calls)
    limit = f'(options.get("batch_size") or {BATCH_SIZE})' if may_set_size else BATCH_SIZE
    indent, methods = draft.file.module.default_indent, _string_literals(_STOCK_METHODS[method])
    own = f"getattr({names['keras'][0]}.Model, name)"
    lines += [
        "is_stock = all(",
        f'{indent}getattr(getattr(model, name, None), "__func__", None) is {own}',
        f"{indent}for name in ({methods})",
        ")",
        "is_one_batch = all(",
        f"{indent}isinstance(part, {kinds}) and part.dtype.name in {{{dtypes}}} and 0 < len(part) <= {limit}",
        f"{indent}for part in {parts}",
        ")",
    ]
    tests = ["is_stock", "is_one_batch", "model.distribute_strategy.num_replicas_in_sync == 1"]
    tests += ["y is None"] if method != "predict" and "y" not in data else []
    if _has_star_arguments(calls):
        known = _string_literals(dict.fromkeys(["verbose", "batch_size", *sorted(keywords)]))
        is_quiet = "" if method == "predict" else ' and options.get("verbose") == 0'
        lines.append(f"is_plain = not more and options.keys() <= {{{known}}}{is_quiet}")
        tests.insert(0, "is_plain")
    lines.append(f"if {' and '.join(tests)}:")
    if _has_other_floats(seen) and types == {"array"}:  # Keras 3 converts these only in its data pipeline.
        floatx = f"{names['keras'][0]}.backend.floatx()"
        cast = f'{{0}} = {{0}}.astype({floatx}) if {{0}}.dtype.kind == "f" else {{0}}'
        lines += [indent + cast.format(name) for name in data if name in ("x", "y")]
    return lines


def _string_literals(words: Iterable[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)


def _has_other_floats(seen: Sequence[Batches]) -> bool:
    return any("float" in dtype and dtype != "float32" for batches in seen for dtype in batches.dtypes)


def _call_helper(draft: Draft, calls: Sequence[cst.Call], action: OnBatch, guard: list[str] | None) -> None:
    """Define the helper, and send each call through it."""
    method = action.method
    keywords = _keywords(calls)
    data = "x" if method == "predict" else "x, y"
    passed = ", ".join([data, *(f'{name}=options.get("{name}")' for name in _PASSED_ON if name in keywords)])
    body = _quick_lines(draft, calls, action, passed)
    rest = "*more, **options" if _has_star_arguments(calls) else "**options"
    if guard:
        indent = draft.file.module.default_indent
        body = [*guard, *(indent + line for line in body), f"return model.{method}({data}, {rest})"]
    docstring = f'"""{method}() builds a pipeline on every call, which one batch doesn\'t need."""'
    parameters = f"model, {data.replace('y', 'y=None')}, {rest}"
    helper = draft.define(
        f"quick_{method}", lambda name: [f"def {name}({parameters}):", docstring, *body], before=calls[0]
    )
    for call in calls:
        draft.rewrite(call, partial(_through, helper))


def _quick_lines(draft: Draft, calls: Sequence[cst.Call], action: OnBatch, passed: str) -> list[str]:
    """Return the helper's lines that call the `_on_batch` method and return what the old method would."""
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
    # A Keras that needs `action.before` also returns arrays, which print differently and aren't valid JSON.
    if method == "evaluate" and action.before:
        call = f"{draft.tensorflow(top)}.nest.map_structure(float, {call})"
    return [*lines, call, *after, "return None"] if after else [*lines, f"return {call}"]


def _through(helper: str, call: cst.Call) -> cst.Call:
    """Turn `model.method(...)` into `helper(model, ...)`."""
    gap = call.whitespace_before_args
    space: cst.BaseParenthesizableWhitespace = cst.SimpleWhitespace(" ")
    if isinstance(gap, cst.ParenthesizedWhitespace):
        space = gap.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
    model = cst.Arg(call.func.value, comma=cst.Comma(whitespace_after=space))  # type: ignore[attr-defined]
    return call.with_changes(func=cst.Name(helper), args=[model, *call.args])
