"""Puts a remedy into words."""

from tf_retracing.explain.remedy.actions import (
    PAD_INPUTS,
    Action,
    AsTensor,
    ByHand,
    CallOnce,
    Cast,
    DropXla,
    FreeSizes,
    MakeOnce,
    OnBatch,
    Remedy,
    TraceCaller,
    WrapOnce,
    XlaSwitch,
)
from tf_retracing.recording import Origin

_CALL_ONCE = {
    "load": "Load the model once, outside the loop, and keep it.",
    "compile": (
        "Call compile() once for each model, before the loop. If you switch trainable, set it as that model "
        "needs before compiling, and keep the switches in the loop. To change the learning rate, assign to "
        "model.optimizer.learning_rate."
    ),
}
_XLA_OFF = {
    XlaSwitch.FUNCTION: "turn jit_compile off.",
    XlaSwitch.COMPILE: "turn XLA off, with jit_compile=False in compile().",
    XlaSwitch.KERAS_DEFAULT: (
        'turn XLA off. Keras 3 turns it on where there is a GPU, by its default of jit_compile="auto". Pass '
        "jit_compile=False to compile(), which a model that only predicts can call too."
    ),
    XlaSwitch.AUTO_CLUSTERING: (
        "turn auto-clustering off. Take --tf_xla_auto_jit out of TF_XLA_FLAGS, or remove the call to set_jit."
    ),
}


def advice_for(remedy: Remedy) -> str:
    """Return a remedy as sentences. If the remedy has a signature, the last line is code."""
    sentences = [_words(action, remedy) for action in remedy.actions if not isinstance(action, FreeSizes)]
    if remedy.assumptions:
        clauses = (
            assumption[0].lower() + assumption[1:].removesuffix(".") for assumption in remedy.assumptions
        )
        sentences.append(f"This assumes that {'; and that '.join(clauses)}.")
    sentences += [_words(action, remedy) for action in remedy.only(FreeSizes)]
    return " ".join(filter(None, sentences))


def _words(action: Action, remedy: Remedy) -> str:
    match action:
        case AsTensor():
            return _as_tensor(action)
        case Cast(path, [dtype, *_]):
            return (
                "Before the call, cast it to one dtype that holds every value, such as with "
                f"tf.cast({path}, tf.{dtype})."
            )
        case FreeSizes():
            return "" if remedy.only(DropXla) else _free_sizes(action, is_alone=len(remedy.actions) == 1)
        case DropXla():
            return _drop_xla(action, remedy)
        case MakeOnce(path, is_function=True):
            return (
                f"Define {path} once, and pass the values that it captures as tensor arguments. "
                "Don't reuse a closure over values that change: the graph would keep the first ones."
            )
        case MakeOnce(path, is_model=True):
            return (
                f"Build {path} once, and keep it. If it is derived from a model that your code is handed, "
                "keep it in a cache that is keyed on that model."
            )
        case MakeOnce(path):
            return (
                f"Pass the values in {path} as tensors, in a tuple, a NamedTuple or a dict. Reuse one object "
                "only if it never changes: the graph keeps the values that it had when traced."
            )
        case WrapOnce(function, captured):
            values = " and ".join(captured) or "whatever changes"
            arguments = "a tensor argument" if len(captured) == 1 else "tensor arguments"
            return (
                f"Wrap {function.name} once, outside any loop or call. Pass {values} as {arguments}, "
                "since a graph keeps what it captures."
            )
        case CallOnce(method, site):
            usual = f"Each call to {method}() makes new functions. Call it once, before the loop."
            return _CALL_ONCE[method] if method in _CALL_ONCE and (site or remedy.assumptions) else usual
        case TraceCaller():
            return (
                "Move this line, and its GradientTape if it has one, into a tf.function that is defined once."
            )
        case OnBatch():
            return _on_batch(action)
        case ByHand(words):
            return words
    raise AssertionError(action)


def _as_tensor(action: AsTensor) -> str:
    dtype = f", tf.{action.dtypes[0]}" if action.dtypes else ""
    conversion = f"tf.{'ragged.' if action.is_ragged else ''}constant({action.path}{dtype})"
    words = f"Pass {'the whole list as one' if action.is_list else 'a'} tensor: {conversion}."
    if action.dtypes[1:]:
        words += f" It also meets {' and '.join(action.dtypes[1:])}, so use tf.cast there."
    elif not action.dtypes:
        words += " Give it the dtype that it meets in the function, since a tensor isn't converted."
    if action.may_be_none:
        words += " None can stay as it is."
    if action.is_used_by_python:
        words += (
            f" The function also uses {action.path} where only a Python value works, such as in a format or "
            "in NumPy. Use TensorFlow's operation there, or do that part before the call."
        )
    elif action.dtypes == ("string",):
        words += " Anything that Python does with the text must then happen before the call."
    return words


def _free_sizes(action: FreeSizes, *, is_alone: bool) -> str:
    function, signature = action.function, action.signature
    if action.is_distributed:
        return (
            "Give the tf.function around strategy.run input_signature=[dataset.element_spec], from the "
            "distributed dataset. On a replica, read a size that varies with tf.shape."
        )
    if function.origin is not Origin.USER:
        if signature:
            return f"Wrap it once, and call the wrapper:\ntf.function(f, input_signature={signature})"
        return "Wrap it once with tf.function(f, reduce_retracing=True), and call the wrapper."
    if function.reduce_retracing:
        fallback = PAD_INPUTS if is_alone else ""
        options = "Decorate it with:" if signature else fallback
    elif signature:
        options = (
            "Use reduce_retracing=True or, if it never gets other ranks, dtypes or fixed sizes than "
            "it did here, decorate it with:"
        )
    else:
        options = "Use @tf.function(reduce_retracing=True)."
    code = f"\n@tf.function(input_signature={signature})" if signature else ""
    return f"{_dynamic_sizes(action)} {options}".strip() + code


def _dynamic_sizes(action: FreeSizes) -> str:
    """Tell the user to read a varying size with tf.shape, or return "" if that doesn't apply."""
    if not action.axes or action.function.origin is not Origin.USER:  # Users can't edit a library's code.
        return ""
    path, axes = next(iter(action.axes.items()))
    axis = min(axis for axis in axes if axis >= 0)
    return (
        "A size that varies will be None. If the code reads one, then in place of "
        f"{path}.shape[{axis}] use tf.shape({path})[{axis}], "
        "cast to the dtype that it meets."
    )


def _drop_xla(action: DropXla, remedy: Remedy) -> str:
    names, off = " and ".join(action.sized_by), _XLA_OFF[action.switch]
    if not action.is_needed:
        return (
            f"If {names} sets a size, XLA compiles for each value even of a tensor. Then round it up "
            f"to a few sizes, or {off}"
        )
    if names:
        return f"Compute at the full size, and mask what lies beyond {names}, as with tf.where. Or {off}"
    if sizes := remedy.only(FreeSizes):
        return (
            f"{PAD_INPUTS} With a signature alone, XLA would still compile each shape. Or {off[:-1]}, and "
            f"use reduce_retracing=True. {_dynamic_sizes(sizes[0])}"
        ).strip()
    return f"{PAD_INPUTS} Or {off}"


def _on_batch(action: OnBatch) -> str:
    call = f"model.{action.replacement}({'x' if action.method == 'predict' else 'x, y'})"
    words = f"For one batch, use {' and then '.join(filter(None, (action.before, call, action.after)))}."
    if action.before:
        words += " Without the reset, this Keras returns a running mean."
    if action.after:
        words += " The last step writes use_ema's averages into the weights, as fit() does."
    if action.method == "fit":
        words += " That is one step, with no callbacks."
    return f"{words} For more, call {action.method}() once, or pass it a tf.data.Dataset that you build once."
