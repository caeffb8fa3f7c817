"""Observe TensorFlow's traces and XLA compilations. No other package touches TensorFlow's private API."""

from tf_retracing.recorder.counts import WorkCounts, count_work
from tf_retracing.recorder.events import Argument, Build, Function, Kind, Origin, Recording
from tf_retracing.recorder.internals import UnsupportedTensorFlowError
from tf_retracing.recorder.session import record_builds

__all__ = [
    "Argument",
    "Build",
    "Function",
    "Kind",
    "Origin",
    "Recording",
    "UnsupportedTensorFlowError",
    "WorkCounts",
    "count_work",
    "record_builds",
]
