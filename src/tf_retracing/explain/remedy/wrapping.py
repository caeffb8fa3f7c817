"""The remedy for code that is wrapped in a new `tf.function` again and again."""

from collections.abc import Iterator, Sequence

from tf_retracing.explain import rule
from tf_retracing.explain.builds import grouped
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import Variation, find_changes
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import ONE_MODEL, ByHand, CallOnce, Remedy, WrapOnce, by_hand
from tf_retracing.explain.remedy.arguments import actions_for
from tf_retracing.recording import Build, Held, Kind, Origin

_CASE = "function_in_loop"


def new_wrappers(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    """Return the remedy for the new functions, which are either methods of new instances or new wrappers."""
    maker = lead.function.maker
    is_wrapped_by_call = maker and "function(" in maker.site.text and not maker.site.text.startswith("@")
    if lead.function.is_method and not is_wrapped_by_call:
        return by_hand(
            f"A decorated method has a separate cache for each instance, and {fault.repeats} "
            "instances called it.",
            _CASE,
            "Reuse one instance, or move the work to a module-level tf.function that takes the state "
            "as tensors.",
            "Each instance has its own graphs, and only you know whether one instance would do.",
        )
    return _wrapped_again(fault, lead, builds)


def _wrapped_again(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    reason = (
        f"The same code was wrapped in tf.function {fault.repeats} times, and each wrapper starts with an "
        "empty cache."
    )
    function, maker = lead.function, lead.function.maker
    own = [build for build in fault.culprits if build.function.name == function.name]
    if maker and maker.call == "compile" and function.wraps_model and function.origin is Origin.LIBRARY:
        reason = f"Each compile() discards the model's traced function, which was made {fault.repeats} times."
        words = (
            "Call compile() once, before the loop. Give it a tf.Variable for a number that changes, such as "
            "a sampler's temperature, and set that with assign(). A value that sets a shape can't change "
            "that way."
        )
        return by_hand(reason, "rebuilt_model", words, "Only you know which of compile()'s settings change.")
    # The user's line calls a library, which makes the functions that another line then uses.
    if maker and maker.call and f"{maker.call}(" in maker.site.text and maker.site != own[0].site:
        return Remedy(reason, _CASE, (CallOnce(maker.call, None),))
    if len({len(build.variables) for build in own}) > 1:
        words = (
            "Keep one tf.function for each model, or one for all that takes the variables as arguments, "
            "so that adding a model doesn't trace the others again."
        )
        return by_hand(reason, "model_addition", words, "The set of models grows, so one graph can't serve.")
    # The objects that the wrapping code was handed by its caller could be the keys of a cache.
    keys = [held for held in function.held if held.handed_to and held.kind is Kind.OBJECT]
    if function.origin is Origin.LIBRARY and (lead.library or not (maker or function.wraps_model)):
        return Remedy(reason, _CASE, (_in_library(lead.library or "the library", keys),))
    firsts = [traces[0] for traces in grouped(own, lambda build: build.function)]
    changes = find_changes([build.arguments for build in firsts if build.arguments])
    changing = list(_new_each_time(firsts))
    renewed = [held for held in changing if held.kind is Kind.OBJECT] + list(_new_objects(changes, firsts))
    values = tuple(held.name for held in changing if held.kind is not Kind.OBJECT)
    has_new_weights = len({build.variables for build in firsts}) > 1
    # Once there is one function, these changes of its arguments would still retrace it.
    causes = (Cause.SHAPE, Cause.PYTHON_VALUE)
    varying = [change for change in changes if change.cause in causes and len(change.texts) >= rule.FEW]
    rest = (*_make_once_too(renewed, has_new_weights), *actions_for(varying, fault, function, builds))
    case = "rebuilt_model" if renewed and has_new_weights else _CASE
    if keys and renewed and has_new_weights:  # No key would come twice, so a cache wouldn't help.
        words = f"Keep the tf.function that {keys[0].handed_to}() makes, and reuse it."
        return Remedy(reason, case, (ByHand(words, ONE_MODEL), *rest))
    if keys:
        assumption = "Nothing else that the function reads from Python changes between calls."
        return Remedy(reason, case, (_cache(keys, values), *rest), (assumption,))
    return Remedy(reason, case, (WrapOnce(function, values), *rest))


def _new_each_time(firsts: Sequence[Build]) -> Iterator[Held]:
    """Yield the captured values that differ for most of the functions, each given as its first trace."""
    for alike in grouped((held for build in firsts for held in build.function.held), lambda held: held.name):
        if len({held.identity for held in alike}) > max(len(firsts) / 2, 1):
            yield alike[0]


def _new_objects(changes: Sequence[Variation], firsts: Sequence[Build]) -> Iterator[Held]:
    """Yield the arguments that are a new object for most of the functions."""
    for change in changes:
        if change.cause == Cause.OBJECT_IDENTITY and len(change.nodes) > len(firsts) / 2:
            yield Held(change.path, Kind.OBJECT, change.texts[0].partition(">")[0].lstrip("<"), identity=0)


def _make_once_too(renewed: Sequence[Held], has_new_weights: bool) -> Iterator[ByHand]:
    """Yield the advice to make the renewed objects once too, if there are any."""
    if renewed:
        new_objects = " and ".join(f"a new {held.label} ({held.name})" for held in renewed)
        them = "each" if renewed[1:] else "that"
        reset = " To start afresh, assign to the variables, as with set_weights()." if has_new_weights else ""
        yield ByHand(
            f"That isn't enough, since each call also has {new_objects}, and a graph serves only the objects "
            f"that it was traced with. Make {them} once too, and keep it.{reset}",
            f"Each call has {new_objects}, and only you know whether one would do.",
        )


def _cache(keys: Sequence[Held], values: Sequence[str]) -> ByHand:
    """Return the advice to cache the functions by the objects that they close over."""
    names = " and ".join(held.name for held in keys)
    obstacle = (
        f"{keys[0].handed_to}() is handed {names} on each call, so no one tf.function serves every caller."
    )
    words = (
        f"{obstacle} Keep each in a cache, keyed on what it closes over: {names}. Key a variable by its "
        "ref(). Bound the cache, since it keeps its keys alive."
    )
    if values:
        words += f" A graph keeps what it captures, so pass {' and '.join(values)} in as tensors."
    return ByHand(words, obstacle)


def _in_library(library: str, keys: Sequence[Held]) -> ByHand:
    words = "Make the library's object or function once and reuse it. If it can't be reused, see"
    if keys:
        words = (
            f"Only {library} can mend this, with a cache keyed on what its function closes over: "
            f"{' and '.join(held.name for held in keys)}. Try a newer release, or see"
        )
    return ByHand(
        f"{words} whether the library has an option to skip tf.function.",
        f"It is {library} that makes the tf.function, and not your code.",
    )
