"""Advice on models, functions and datasets that are made again and again."""

from tf_retracing.explain import on_batch
from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.builds import method_of
from tf_retracing.explain.faults import Fault
from tf_retracing.recording import Function, ModelCall, Origin


def new_model(fault: Fault, function: Function) -> Advice:
    reason = f"{fault.repeats} separate models were used here, and each traces its own functions."
    if function.origin is Origin.SAVED_MODEL:
        return Advice(reason, "Load the model once, outside the loop, and keep it.", "saved_model")
    methods = set(map(method_of, fault.culprits)) - {None}
    if methods and methods <= {"predict", "predict_on_batch"}:
        return Advice(
            reason,
            "Build the model once, outside the loop. If the models really differ, call model(x), which "
            "doesn't trace, or load each one's weights into a single traced model with set_weights.",
            "predict_loop",
        )
    return Advice(
        reason,
        "Build and compile one model, and reset its weights and its optimizer's state between runs.",
        "rebuilt_model",
    )


def new_function(fault: Fault, function: Function) -> Advice:
    count = fault.repeats
    match function.origin:
        case Origin.KERAS:
            return Advice(
                f"The model's function was made {count} times. "
                "Each call to compile() discards the traced ones.",
                "Call compile() once for each model, before the loop. If you switch trainable, "
                "set it as that "
                "model needs before compiling, and keep the switches in the loop. "
                "To change the learning rate, "
                "assign to model.optimizer.learning_rate.",
                "rebuilt_model",
            )
        case Origin.PFOR:
            return Advice(
                "Called eagerly, tape.jacobian, tape.batch_jacobian and tf.vectorized_map trace a new "
                "function each time.",
                "Move this line, and its GradientTape if it has one, "
                "into a tf.function that is defined once.",
                "eager_jacobian",
            )
        case Origin.OPTIMIZER:
            return Advice(
                f"{count} separate optimizers were used here, and each traces its own update step.",
                "Create the optimizer once, outside the loop.",
                "optimizer_args",
            )
        case Origin.SAVED_MODEL:
            reason = f"The function was loaded {count} times."
            return Advice(reason, "Load the model once, and keep it.", "saved_model")
    if function.is_method:
        return Advice(
            f"A decorated method has a separate cache for each instance, and {count} instances called it.",
            "Reuse one instance, or move the work to a module-level tf.function that takes the state "
            "as tensors.",
            "function_in_loop",
        )
    return _wrapped_again(fault, function)


def _wrapped_again(fault: Fault, function: Function) -> Advice:
    reason = (
        f"The same code was wrapped in tf.function {fault.repeats} times, and each wrapper starts with an "
        "empty cache."
    )
    maker, own = function.maker, [build for build in fault.culprits if build.function.name == function.name]
    if maker and f"{maker.call}(" in maker.site.text and maker.site != own[0].site:
        fix = f"Each call to {maker.call}() makes new functions. Call it once, before the loop."
    elif len({len(build.variables) for build in own}) > 1:
        fix = (
            "Keep one tf.function for each model, or one for all that takes the variables as arguments, "
            "so that adding a model doesn't trace the others again."
        )
        return Advice(reason, fix, "model_addition")
    elif function.origin is Origin.LIBRARY and not function.wraps_model:
        fix = (
            "Make the library's object or function once and reuse it. If it can't be reused, "
            "see whether the library has an option to skip tf.function."
        )
    else:
        fix = (
            f"Wrap {function.name} once, outside any loop or call. "
            "Pass whatever changes as tensor arguments, "
            "values that it now captures included."
        )
    return Advice(reason, fix, "function_in_loop")


def new_dataset(fault: Fault, function: Function) -> Advice:
    call = fault.culprits[0].model_call
    if call is None:
        return Advice(
            f"The tf.data pipeline was built {fault.repeats} times, and its functions are traced each time.",
            "Build the dataset once, outside the loop, and iterate over it as often as you need.",
            "predict_loop",
        )
    if library := fault.culprits[0].library:
        fix = (
            f"It is {library} that calls {call.method}(). "
            f"Give {library} more inputs in each call if it takes "
            "them, or try a newer release."
        )
    elif call.method.endswith("_on_batch"):
        fix = "In place of class_weight, pass sample_weight, with the weight of each sample's class."
    else:
        fix = (
            f"{_one_batch(call)} For more, call {call.method}() once, "
            "or pass it a tf.data.Dataset that you build once."
        )
    reason = f"Keras built and traced a new tf.data pipeline for each of {fault.repeats} calls."
    return Advice(reason, fix, "predict_loop")


def _one_batch(call: ModelCall) -> str:
    if call.method == "predict":
        return "For one batch, use model.predict_on_batch(x)."
    method = on_batch.METHODS[call.method]
    if on_batch.retraces(call):
        return (
            f"Don't use {method} on this Keras: before 3.7 it traces on every call. "
            "Upgrade Keras for one batch."
        )
    if on_batch.averages(call):
        return (
            f"For one batch, use model.reset_metrics() and then model.{method}(x, y). "
            "Without the reset, this Keras returns a running mean."
        )
    return f"For one batch, use model.{method}(x, y)."
