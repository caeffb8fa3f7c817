"""Observe TensorFlow's traces and XLA compilations. No other package touches TensorFlow's private API."""

from tf_retracing.recorder.counts import WorkCounts, count_work
from tf_retracing.recorder.internals import UnsupportedTensorFlowError
from tf_retracing.recorder.process import recording_environment
from tf_retracing.recorder.session import watch_builds

__all__ = ["UnsupportedTensorFlowError", "WorkCounts", "count_work", "recording_environment", "watch_builds"]
