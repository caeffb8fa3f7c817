"""Advises what to try for the phase in which a graph spent the most time."""

from tf_retracing.explain import rule
from tf_retracing.explain.account import Family
from tf_retracing.recording import Origin
from tf_retracing.recording.phases import Phase

_CASE = "slow_first_step"
_CHEAP_SECONDS = 0.5
_TINY_OPERATIONS = 100
_MANY_CALLS = 1000
_SHORT_CALL_SECONDS = 0.002


def what_to_try(family: Family) -> tuple[str, str | None]:
    """Return the advice for a family's largest phase, and the name of the case that measures it."""
    phase = max(family.seconds, key=family.seconds.__getitem__)
    if not family.roots:
        return "Its trace never ended, so its operations weren't counted.", None
    if phase is Phase.RUNNING:
        return _for_running(family), None
    if family.building_seconds < _CHEAP_SECONDS:
        return "Nothing. It was cheap to build.", None
    advice = {
        Phase.AUTOGRAPH: _for_autograph,
        Phase.TRACING: _for_tracing,
        Phase.OPTIMIZATION: _for_optimization,
        Phase.XLA: _for_xla,
    }[phase](family)
    words = " ".join(filter(None, [_run_eagerly(family), _build_once(family), advice]))
    return words, "xla_shapes" if phase is Phase.XLA else _CASE


def _is_wrapped_by_user(family: Family) -> bool:
    root = family.roots[0]
    return root.function.origin in (Origin.USER, Origin.LIBRARY) and not (root.library or root.model_call)


def _run_eagerly(family: Family) -> str:
    """Suggest running eagerly if the graphs ran only a few times, and otherwise return ""."""
    root, runs = family.roots[0], sum(root.runs for root in family.roots)
    if not 0 < runs < rule.REUSED * len(family.roots) or any(build.runs_a_loop for build in family.builds):
        return ""
    if _is_wrapped_by_user(family):
        how = "call the Python function without tf.function"
    elif root.function.origin is Origin.KERAS:
        how = "pass run_eagerly=True to compile()"
    else:
        how = "see whether the library has an option to skip tf.function"
    return f"If your real job makes this few calls, run it eagerly: {how}. If it makes more:"


def _build_once(family: Family) -> str:
    """Point out the retraces of a costly graph that were too few for a finding."""
    again = sum(not root.is_first and root.arguments != root.previous for root in family.roots)
    if not again:
        return ""
    return (
        f"It was built {again + 1} times, for different arguments. If a smaller last batch is the reason, "
        "drop it, or choose a batch size that divides the data."
    )


def _for_autograph(family: Family) -> str:
    converted = f"AutoGraph converted {family.conversions} Python functions, as it does once in each process."
    if not _is_wrapped_by_user(family):
        return (
            f"{converted} Decorate any of yours that has no if, while or for on a tensor with "
            "@tf.autograph.experimental.do_not_convert, and keep the process for more work."
        )
    return (
        f"{converted} If none has an if, while or for on a tensor, pass autograph=False to tf.function. If "
        "only the outermost function f has one, use tf.function(tf.autograph.to_graph(f, recursive=False), "
        "autograph=False). If f is a method, pass the object as the first argument."
    )


def _for_tracing(family: Family) -> str:
    words = "Tracing takes longer the more operations are made."
    again = [build for build in family.builds if build.parent and build.parent.function is build.function]
    if any(build.is_routine and not (build.replica or build.xla_compiles) for build in again):
        words += (
            " This function was traced twice, since it created variables. Create them first: call the model "
            "once, and call optimizer.build(model.trainable_variables)."
        )
    return (
        f"{words} If your own code repeats a block, make the block one tf.function that takes its weights as "
        "arguments, so that it is traced once."
    )


def _for_optimization(_: Family) -> str:
    return (
        'Call tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True}) first. That '
        "shortens each graph's first run, but later runs may be slower or round differently."
    )


def _for_xla(family: Family) -> str:
    if _is_wrapped_by_user(family):
        how = "Leave jit_compile=True out, or switch auto-clustering off"
    else:
        how = "Pass jit_compile=False to compile(), or whatever option the library has for that"
    return f"{how}, and compare. XLA repays its compilation only if it makes many calls faster."


def _for_running(family: Family) -> str:
    runs = sum(root.runs for root in family.roots)
    is_tiny = max(root.operations for root in family.roots) < _TINY_OPERATIONS
    if is_tiny and runs >= _MANY_CALLS and family.seconds[Phase.RUNNING] < _SHORT_CALL_SECONDS * runs:
        return (
            f"The time goes on {runs:,} calls of a tiny graph. Each also costs Python's handling of its "
            "arguments, which counts as everything else. Do more in a call: pass a batch, or move the loop "
            "around it into the tf.function, over tf.range."
        )
    return "Nothing. Running this graph took longer than any phase of building it."
