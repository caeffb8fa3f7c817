"""Say what went wrong in a fault, how to fix that very function, and which case measures the fix."""

from typing import NamedTuple

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault, calls_of
from tf_retracing.explain.signature import input_signature
from tf_retracing.recording import PER_REPLICA, Function, Origin

_BUCKETS = "Pad the inputs to a few fixed sizes, such as powers of two, and mask the padding."


class Advice(NamedTuple):
    reason: str
    fix: str
    case: str | None
    input_signature: str | None = None


def advise(fault: Fault, function: Function) -> Advice:
    """The advice for a fault, given the function that it is reported under."""
    argument = fault.changes[0].path if fault.changes else ""
    match fault.cause:
        case Cause.SHAPE:
            return _shape(fault, function)
        case Cause.XLA_SHAPE:
            return _xla_shape(fault)
        case Cause.NEW_MODEL:
            return _new_model(fault, function)
        case Cause.NEW_FUNCTION:
            return _new_function(fault, function)
        case Cause.NEW_DATASET:
            return _new_dataset(fault)
        case Cause.PYTHON_VALUE:
            return _python_value(fault, argument)
        case Cause.VARIABLE:
            return _variable(function)
        case Cause.DTYPE:
            return Advice(
                "Each new dtype needs a new graph.",
                f"Convert before the call, always to the same dtype: tf.cast({argument}, tf.float32), say.",
                "batch_shapes",
            )
        case Cause.OBJECT_IDENTITY:
            return Advice(
                "A Python object matches a graph only while the traced one is alive and equal to it.",
                f"Create {argument} once and pass that same object each time, or pass the numbers in "
                "it as tensors.",
                "python_objects",
            )
        case Cause.STRUCTURE:
            return Advice(
                "Each new length, set of keys or type of container needs a new graph.",
                f"Give {argument or 'the arguments'} the same structure on every call. Turn a list that "
                "grows into one tensor with tf.stack, and give that dimension as None in an input_signature.",
                "optimizer_args",
            )
    return Advice(
        "Nothing that the recorder can read in the arguments explains these traces.",
        "Check whether the calls are made in different graphs, device scopes or distribution strategies, "
        "or pass an object with a tracing type of its own.",
        None,
    )


def _shape(fault: Fault, function: Function) -> Advice:
    reason = "Each new shape needs a new graph."
    if function.jit_compile:
        return Advice(
            reason, f"{_BUCKETS} With a signature alone, XLA would still compile each shape.", "xla_shapes"
        )
    if function.origin is Origin.KERAS:
        return Advice(reason, f"Give the model inputs of one rank. {_BUCKETS}", "batch_shapes")
    calls = calls_of(fault.culprits)
    if any(parameter.type_name == PER_REPLICA for _, parameter in calls[0].children):
        fix = "Use @tf.function(reduce_retracing=True), or give the dataset's element_spec as its signature."
        return Advice(reason, fix, "distributed_step")
    signature = input_signature(function, calls)
    case = "saved_model" if function.origin is Origin.SAVED_MODEL else "batch_shapes"
    if signature is None:
        fix = (
            _BUCKETS
            if function.reduce_retracing or function.origin is not Origin.USER
            else "Use @tf.function(reduce_retracing=True). No input_signature fits all these arguments."
        )
    elif function.origin is Origin.USER:
        fix = f"Decorate it with:\n@tf.function(input_signature={signature})"
    else:
        fix = f"Wrap it once, and call the wrapper:\ntf.function(f, input_signature={signature})"
    return Advice(reason, fix, case, signature)


def _xla_shape(fault: Fault) -> Advice:
    reason = "XLA compiles again for each new shape, with no retrace and no warning."
    if not fault.changes:
        reason += (
            " No argument was seen to change shape: the shapes come from a dataset, or from the "
            "values of tensors."
        )
    return Advice(reason, f"{_BUCKETS} Or turn jit_compile off.", "xla_shapes")


def _new_model(fault: Fault, function: Function) -> Advice:
    reason = f"{fault.repeats} separate models were used here, and each traces its own functions."
    if function.origin is Origin.SAVED_MODEL:
        return Advice(reason, "Load the model once, outside the loop, and keep it.", "saved_model")
    methods = {build.model_call.name.rpartition(".")[2] for build in fault.culprits if build.model_call}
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


def _new_function(fault: Fault, function: Function) -> Advice:
    count = fault.repeats
    if function.origin is Origin.KERAS:
        return Advice(
            f"The model's function was made {count} times. Each call to compile() discards the traced ones.",
            "Call compile() once. To change the learning rate, assign to model.optimizer.learning_rate.",
            "rebuilt_model",
        )
    if function.origin is Origin.PFOR:
        return Advice(
            "Called eagerly, tape.jacobian, tape.batch_jacobian and tf.vectorized_map trace a new "
            "function each time.",
            "Move this line, and its GradientTape if it has one, into a tf.function that is defined once.",
            "eager_jacobian",
        )
    if function.origin is Origin.OPTIMIZER:
        return Advice(
            f"{count} separate optimizers were used here, and each traces its own update step.",
            "Create the optimizer once, outside the loop.",
            "optimizer_args",
        )
    if function.origin is Origin.SAVED_MODEL:
        return Advice(
            f"The function was loaded {count} times.", "Load the model once, and keep it.", "saved_model"
        )
    if function.is_method:
        return Advice(
            f"A decorated method has a separate cache for each instance, and {count} instances called it.",
            "Reuse one instance, or move the work to a module-level tf.function that takes the state "
            "as tensors.",
            "function_in_loop",
        )
    reason = (
        f"The same code was wrapped in tf.function {count} times, and each wrapper starts with an "
        "empty cache."
    )
    if len({len(build.variables) for build in fault.culprits}) > 1:
        return Advice(
            reason,
            "Keep one tf.function for each model, or one for all that takes the variables as arguments, "
            "so that adding a model doesn't trace the others again.",
            "model_addition",
        )
    if function.origin is Origin.LIBRARY and not function.wraps_model:
        fix = (
            "Make the library's object or function once and reuse it. If it can't be reused, "
            "see whether the library has an option to skip tf.function."
        )
    else:
        fix = (
            f"Wrap {function.name} once, outside any loop or call, and pass what changes as tensor arguments."
        )
    return Advice(reason, fix, "function_in_loop")


def _new_dataset(fault: Fault) -> Advice:
    call = fault.culprits[0].model_call
    if call is None:
        return Advice(
            f"The tf.data pipeline was built {fault.repeats} times, and its functions are traced each time.",
            "Build the dataset once, outside the loop, and iterate over it as often as you need.",
            "predict_loop",
        )
    method = call.name.rpartition(".")[2]
    instead = {"predict": "model(x) or model.predict_on_batch(x)", "evaluate": "model.test_on_batch(x, y)"}
    for_one_batch = instead.get(method, "model.train_on_batch(x, y)")
    if library := fault.culprits[0].library:
        fix = (
            f"It is {library} that calls {method}(). Give {library} more inputs in each call if it takes "
            "them, or try a newer release."
        )
    elif method.endswith("_on_batch"):
        fix = "Pass a tf.data.Dataset that you build once."
    else:
        fix = (
            f"For one batch, use {for_one_batch}. "
            f"For more, call {method}() once, or pass it a tf.data.Dataset that you build once."
        )
    reason = f"Keras built and traced a new tf.data pipeline for each of {fault.repeats} calls."
    return Advice(reason, fix, "predict_loop")


def _python_value(fault: Fault, argument: str) -> Advice:
    types = {node.type_name for node in fault.changes[0].nodes}
    if types <= {"int", "float"} and "float" in types:
        fix = f"Pass a tensor: tf.constant({argument}, tf.float32)."
    elif types <= {"int", "bool", "str", "bytes", "complex"}:
        fix = f"Pass a tensor: tf.constant({argument})."
    else:
        fix = f"Pass the contents of {argument} as tensors, or keep it to a few values."
    return Advice(
        "A Python value is built into the graph, so each new value needs a new one.", fix, "python_scalars"
    )


def _variable(function: Function) -> Advice:
    if function.origin is Origin.OPTIMIZER:
        return Advice(
            "This optimizer traces its update once for each variable, and then no more. The lists "
            "are not at fault.",
            "Put the whole training step, apply_gradients included, in one tf.function.",
            "optimizer_args",
        )
    return Advice(
        "Variables that differ in shape or dtype each need their own graph.",
        "Pass all the variables together in one call, or pass their values as tensors under an "
        "input_signature.",
        "model_addition",
    )
