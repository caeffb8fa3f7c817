"""Remedies for models that are made again and again, and for the functions that come with them."""

from collections.abc import Sequence

from tf_retracing.explain.builds import grouped, method_of, model_of
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import ONE_MODEL, CallOnce, Remedy, TraceCaller, by_hand
from tf_retracing.explain.remedy.wrapping import new_wrappers
from tf_retracing.recording import Addition, Build, Origin, Site


def new_model(fault: Fault, lead: Build) -> Remedy:
    """Return the remedy for a model that is built or loaded again and again."""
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
    """Return the remedy for a line that keeps adding variables to a library's object."""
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
    """Return the remedy for a `tf.function` that is made again and again, which depends on who makes it."""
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
    return new_wrappers(fault, lead, builds)


def _load_once(reason: str, fault: Fault) -> Remedy:
    assumption = "The saved model never changes while the program runs, on disk or once it is loaded."
    return Remedy(reason, "saved_model", (CallOnce("load", _making_line(fault)),), (assumption,))


def _recompiled(fault: Fault) -> Remedy:
    reason = (
        f"The model's function was made {fault.repeats} times, since each compile() discards the traced one."
    )
    trainings = [build for build in fault.culprits if build.settings.trainable is not None]
    by_model = grouped(trainings, model_of)
    sets = max((len({trace.settings.trainable for trace in traces}) for traces in by_model), default=0)
    if sets > 1:
        obstacle = f"The model trained {sets} different sets of weights, and each set needs a new trace."
        words = (
            f"{obstacle} Keep a call to compile() after each change of trainable: without it, layers that "
            "you unfreeze would silently stay frozen. Drop any other call, and unfreeze in fewer steps."
        )
        return by_hand(reason, "rebuilt_model", words, obstacle)
    assumptions = (
        "Nothing that compile() takes in ever changes: its arguments, and which weights are trainable.",
        "The optimizer needn't start afresh each time.",
    )
    return Remedy(reason, "rebuilt_model", (CallOnce("compile", _making_line(fault)),), assumptions)


def _making_line(fault: Fault) -> Site | None:
    """Return the user's line that made the latest function, or None if a library made it."""
    makers = [build.function.maker for build in fault.culprits if build.function.maker]
    return makers[-1].site if makers and not makers[-1].call else None
