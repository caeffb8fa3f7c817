"""Keras's methods for one batch, and how they differ between its versions."""

from tf_retracing.recording import ModelCall

METHODS = {"predict": "predict_on_batch", "evaluate": "test_on_batch", "fit": "train_on_batch"}


def retraces(call: ModelCall) -> bool:
    """Whether the form for one batch traces on every call."""
    return call.method != "predict" and (3, 0) <= call.keras < (3, 7)


def averages(call: ModelCall) -> bool:
    """Whether the form for one batch returns a running mean, unless the metrics are reset."""
    return call.method != "predict" and (3, 0) <= call.keras < (3, 15)
