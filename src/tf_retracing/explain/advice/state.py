"""Advice on state that a graph froze, or wasn't allowed to make."""

from tf_retracing.explain.advice.advice import Advice
from tf_retracing.recording import LateVariable, StaleCapture


def stale_capture(stale: StaleCapture) -> Advice:
    reason = f"The graph keeps what {stale.name} was when it was traced, so later results are wrong."
    if stale.current.startswith("another <"):
        fix = f"Change {stale.name} in place, as with assign() or set_weights(), or pass it as an argument."
    else:
        fix = (
            f"Pass {stale.name} as a tensor argument, "
            "or keep it in one tf.Variable and change that with assign()."
        )
    return Advice(reason, fix, "stale_capture")


def late_variable(late: LateVariable) -> Advice:
    creator = f"A new {late.owner}" if late.owner else "This line"
    reason = f"{creator} tried to create a variable, which a tf.function allows only in its first trace."
    if late.is_optimizer and not late.has_build:
        fix = "Create each optimizer outside the function, and give each a tf.function of its own."
    elif late.is_optimizer:
        fix = (
            "Create the optimizer outside the function, "
            "and call optimizer.build(model.trainable_variables) before its first use."
        )
    elif late.owner:
        fix = (
            f"Create the {late.owner} outside the function, "
            "and call it once there so that it builds its variables."
        )
    else:
        fix = "Create the variable once, outside the function, and set it inside with assign()."
    return Advice(reason, fix, "late_variables")
