"""Remedies for models and functions that are made again and again."""

from collections.abc import Iterator, Sequence

from tf_retracing.explain import rule
from tf_retracing.explain.builds import grouped, method_of, model_of
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import Variation, find_changes
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import (
    ONE_MODEL,
    ByHand,
    CallOnce,
    Remedy,
    TraceCaller,
    WrapOnce,
    by_hand,
)
from tf_retracing.explain.remedy.arguments import actions_for
from tf_retracing.recording import Addition, Build, Held, Kind, Origin, Site

_CASE = "function_in_loop"


def new_model(fault: Fault, lead: Build) -> Remedy:
    reason = f"{fault.repeats} separate models were used here, and each traces its own functions."
    if lead.function.origin is Origin.SAVED_MODEL:
        return _load_once(reason, fault)
    methods = set(map(method_of, fault.culprits)) - {None}
    if methods and methods <= {"predict", "predict_on_batch"}:
        words = (
            "Build the model once, outside the loop. If the models really differ, call model(x), which "
            "doesn't trace, or load each one's weights into a single traced model with set_weights."
        )
        return by_hand(reason, "predict_loop", words, ONE_MODEL)
    words = "Build and compile one model, and reset its weights and its optimizer's state between runs."
    return by_hand(reason, "rebuilt_model", words, ONE_MODEL)


def additions(fault: Fault, addition: Addition) -> Remedy:
    reason = (
        f"Each of {fault.repeats} calls to {addition.call}() added variables that no graph had, so their "
        "first use traced again. Tracing and memory grow with every call."
    )
    words = (
        "Add a fixed number at the start, and reuse them by loading new weights into one that is no longer "
        "needed. That limits how many can be in use at once. If each is used only briefly, see whether "
        "the library has an option to skip tf.function."
    )
    return by_hand(reason, "model_addition", words, "Only you know how many are needed at once.")


def new_function(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    count = fault.repeats
    match lead.function.origin:
        case Origin.KERAS:
            return _recompiled(fault)
        case Origin.PFOR:
            return Remedy(
                "Called eagerly, tape.jacobian, tape.batch_jacobian and tf.vectorized_map trace a new "
                "function each time.",
                "eager_jacobian",
                (TraceCaller(lead.site),),
                (
                    "That code works as a graph for any input, has no side effect and reads nothing "
                    "that changes.",
                ),
            )
        case Origin.OPTIMIZER:
            return by_hand(
                f"{count} separate optimizers were used here, and each traces its own update step.",
                "optimizer_args",
                "Create the optimizer once, outside the loop.",
                "Only you know whether the optimizer has to start afresh.",
            )
        case Origin.SAVED_MODEL:
            return _load_once(f"The function was loaded {count} times.", fault)
    maker = lead.function.maker
    is_wrapped_by_call = maker and "function(" in maker.site.text and not maker.site.text.startswith("@")
    if lead.function.is_method and not is_wrapped_by_call:
        return by_hand(
            f"A decorated method has a separate cache for each instance, and {count} instances called it.",
            _CASE,
            "Reuse one instance, or move the work to a module-level tf.function that takes the state "
            "as tensors.",
            "Each instance has its own graphs, and only you know whether one instance would do.",
        )
    return _wrapped_again(fault, lead, builds)


def _load_once(reason: str, fault: Fault) -> Remedy:
    assumption = "The saved model never changes while the program runs, on disk or once it is loaded."
    return Remedy(reason, "saved_model", (CallOnce("load", _making_line(fault)),), (assumption,))


def _recompiled(fault: Fault) -> Remedy:
    reason = (
        f"The model's function was made {fault.repeats} times. Each call to compile() discards the traced "
        "ones."
    )
    trainings = [build for build in fault.culprits if build.settings.trainable is not None]
    sets = max(
        (len({each.settings.trainable for each in own}) for own in grouped(trainings, model_of)), default=0
    )
    if sets > 1:
        catch = f"The model trained {sets} different sets of weights, and each set needs a new trace."
        words = (
            f"{catch} Keep a call to compile() after each change of trainable: without it, the layers "
            "that you "
            "unfreeze would silently stay frozen. Drop any other call, and unfreeze in fewer steps."
        )
        return by_hand(reason, "rebuilt_model", words, catch)
    assumptions = (
        "Nothing that compile() takes in ever changes: its arguments, and which weights are trainable.",
        "The optimizer needn't start afresh each time.",
    )
    return Remedy(reason, "rebuilt_model", (CallOnce("compile", _making_line(fault)),), assumptions)


def _making_line(fault: Fault) -> Site | None:
    makers = [build.function.maker for build in fault.culprits if build.function.maker]
    return makers[-1].site if makers and not makers[-1].call else None


def _wrapped_again(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    reason = (
        f"The same code was wrapped in tf.function {fault.repeats} times, and each wrapper starts with an "
        "empty cache."
    )
    function, maker = lead.function, lead.function.maker
    own = [build for build in fault.culprits if build.function.name == function.name]
    if maker and maker.call and f"{maker.call}(" in maker.site.text and maker.site != own[0].site:
        return Remedy(reason, _CASE, (CallOnce(maker.call, None),))
    if len({len(build.variables) for build in own}) > 1:
        words = (
            "Keep one tf.function for each model, or one for all that takes the variables as arguments, "
            "so that adding a model doesn't trace the others again."
        )
        return by_hand(reason, "model_addition", words, "The set of models grows, so one graph can't serve.")
    keys = [each for each in function.held if each.handed_to and each.kind is Kind.OBJECT]
    if function.origin is Origin.LIBRARY and not function.wraps_model and (lead.library or not maker):
        return Remedy(reason, _CASE, (_in_library(lead.library or "the library", keys),))
    firsts = [traces[0] for traces in grouped(own, lambda build: build.function)]
    changes = find_changes([build.arguments for build in firsts if build.arguments])
    changing = list(_new_each_time(firsts))
    renewed = [each for each in changing if each.kind is Kind.OBJECT] + list(_new_objects(changes, firsts))
    values = tuple(each.name for each in changing if each.kind is not Kind.OBJECT)
    has_new_weights = len({build.variables for build in firsts}) > 1
    # What would retrace the one function that is left.
    causes = (Cause.SHAPE, Cause.PYTHON_VALUE)
    varying = [each for each in changes if each.cause in causes and len(each.texts) >= rule.FEW]
    rest = (*_keep(renewed, has_new_weights), *actions_for(varying, fault, function, builds))
    case = "rebuilt_model" if renewed and has_new_weights else _CASE
    if keys and not {each.name for each in keys} & {each.name for each in renewed}:
        assumption = "Nothing else that the function reads from Python changes between calls."
        return Remedy(reason, case, (_cache(keys, values), *rest), (assumption,))
    return Remedy(reason, case, (WrapOnce(function, values), *rest))


def _new_each_time(firsts: Sequence[Build]) -> Iterator[Held]:
    """What most of the functions, each given as its first trace, held another of."""
    for alike in grouped((held for build in firsts for held in build.function.held), lambda held: held.name):
        if len({held.identity for held in alike}) > max(len(firsts) / 2, 1):
            yield alike[0]


def _new_objects(changes: Sequence[Variation], firsts: Sequence[Build]) -> Iterator[Held]:
    for change in changes:
        if change.cause == Cause.OBJECT_IDENTITY and len(change.nodes) > len(firsts) / 2:
            yield Held(change.path, Kind.OBJECT, change.texts[0].partition(">")[0].lstrip("<"), identity=0)


def _keep(renewed: Sequence[Held], has_new_weights: bool) -> Iterator[ByHand]:
    if renewed:
        news = " and ".join(f"a new {each.label} ({each.name})" for each in renewed)
        reset = " To start afresh, assign to the variables, as with set_weights()." if has_new_weights else ""
        yield ByHand(
            f"That isn't enough, since each call also has {news}, and a graph serves only the objects "
            "that it "
            f"was traced with. Make {'each' if renewed[1:] else 'that'} once too, and keep it.{reset}",
            f"Each call has {news}, and only you know whether one would do.",
        )


def _cache(keys: Sequence[Held], values: Sequence[str]) -> ByHand:
    names = " and ".join(each.name for each in keys)
    catch = (
        f"{keys[0].handed_to}() is handed {names} on each call, so no one tf.function serves every caller."
    )
    words = (
        f"{catch} Keep them in a cache, keyed on what they close over: {names}. Key a variable by its ref(). "
        "Bound the cache, since it keeps its keys alive."
    )
    if values:
        words += f" A graph keeps what it captures, so pass {' and '.join(values)} in as tensors."
    return ByHand(words, catch)


def _in_library(library: str, keys: Sequence[Held]) -> ByHand:
    words = "Make the library's object or function once and reuse it. If it can't be reused, see"
    if keys:
        words = (
            f"Only {library} can mend this, with a cache keyed on what its function closes over: "
            f"{' and '.join(each.name for each in keys)}. Try a newer release, or see"
        )
    return ByHand(
        f"{words} whether the library has an option to skip tf.function.",
        f"It is {library} that makes the tf.function, and not your code.",
    )
