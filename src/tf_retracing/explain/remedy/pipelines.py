"""The remedy for tf.data pipelines that are built again and again, by the user or by Keras."""

from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import OnBatch, Remedy, by_hand
from tf_retracing.recording import Build, ModelCall

_CASE = "predict_loop"
_ON_BATCH = {"predict": "predict_on_batch", "evaluate": "test_on_batch", "fit": "train_on_batch"}
_WRITE_AVERAGES = "model.optimizer.finalize_variable_values(model.trainable_weights)"


def new_dataset(fault: Fault, lead: Build) -> Remedy:
    """Return the remedy for a pipeline that is built again and again."""
    call = lead.model_call
    if call is None:
        return by_hand(
            f"The tf.data pipeline was built {fault.repeats} times, and its functions are traced each time.",
            _CASE,
            "Build the dataset once, outside the loop, and iterate over it as often as you need. "
            "If its source changes, read all the sources in one pipeline, as with flat_map.",
            "The pipeline is your own, and only you know what in it may be built once.",
        )
    reason = f"Keras built and traced a new tf.data pipeline for each of {fault.repeats} calls."
    if library := lead.library:
        blame = f"It is {library} that calls {call.method}()."
        words = f"{blame} Give {library} more inputs in each call if it takes them, or try a newer release."
        return by_hand(reason, _CASE, words, blame)
    if call.method not in _ON_BATCH:
        words = "In place of class_weight, pass sample_weight, with the weight of each sample's class."
        return by_hand(reason, _CASE, words, "The call already takes one batch.")
    if obstacle := _why_not_on_batch(call, lead):
        words = f"Call {call.method}() once, or pass it a tf.data.Dataset that you build once."
        return by_hand(reason, _CASE, f"{words} Don't use {_ON_BATCH[call.method]}. {obstacle}", obstacle)
    gives_running_mean = call.method != "predict" and (3, 0) <= call.keras < (3, 15)
    action = OnBatch(
        lead.site,
        call.method,
        _ON_BATCH[call.method],
        before="model.reset_metrics()" if gives_running_mean else None,
        after=_WRITE_AVERAGES if call.method == "fit" and lead.settings.uses_ema else None,
    )
    return Remedy(reason, _CASE, (action,))


def _why_not_on_batch(call: ModelCall, lead: Build) -> str | None:
    """Return why a method such as predict_on_batch wouldn't help here, or None if it would."""
    if call.keras >= (3, 0) and lead.settings.is_distributed:
        return f"Under a distribution strategy, {_ON_BATCH[call.method]} gives each replica the whole batch."
    if call.method != "predict" and (3, 0) <= call.keras < (3, 7):
        return f"Before Keras 3.7, {_ON_BATCH[call.method]} traces on every call too."
    return None
