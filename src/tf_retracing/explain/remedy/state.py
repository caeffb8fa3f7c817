"""Remedies for a value that a graph froze, and for a variable that a trace wasn't allowed to create."""

from tf_retracing.explain.remedy.actions import Remedy, by_hand
from tf_retracing.recording import LateVariable, StaleCapture

_MAKERS = {
    **dict.fromkeys(("fit", "train_on_batch"), "make_train_function"),
    **dict.fromkeys(("evaluate", "test_on_batch"), "make_test_function"),
    **dict.fromkeys(("predict", "predict_on_batch"), "make_predict_function"),
}


def stale_capture(stale: StaleCapture) -> Remedy:
    """Return the remedy for a value that changed after a trace had read it."""
    reason = f"The graph keeps what {stale.name} was when it was traced, so later results are wrong."
    if stale.is_setting:
        call = stale.build.model_call
        again = f"call model.{_MAKERS[call.method]}(force=True)" if call else "make a new tf.function"
        words = (
            f"Keras reads {stale.name} only while tracing. After each change, {again}, which costs a trace. "
            "For frequent changes, write a subclass that reads it from a tf.Variable."
        )
    elif stale.current.startswith("another <"):
        words = f"Change {stale.name} in place, as with assign() or set_weights(), or pass it as an argument."
    else:
        words = (
            f"Pass {stale.name} as a tensor argument, "
            "or keep it in one tf.Variable and change that with assign()."
        )
    why_no_edit = "Curing it changes the program's results, so no run could verify the edit."
    return by_hand(reason, "stale_capture", words, why_no_edit)


def late_variable(late: LateVariable) -> Remedy:
    """Return the remedy for a variable that a later trace tried to create."""
    creator = f"A new {late.owner}" if late.owner else "This line"
    reason = f"{creator} tried to create a variable, which a tf.function allows only in its first trace."
    if late.is_optimizer and not late.has_build:
        words = "Create each optimizer outside the function, and give each a tf.function of its own."
    elif late.is_optimizer:
        words = (
            "Create the optimizer outside the function, "
            "and call optimizer.build(model.trainable_variables) before its first use."
        )
    elif late.owner:
        words = (
            f"Create the {late.owner} outside the function, "
            "and call it once there so that it builds its variables."
        )
    else:
        words = "Create the variable once, outside the function, and set it inside with assign()."
    return by_hand(reason, "late_variables", words, "The call raises, so there is no result to compare with.")
