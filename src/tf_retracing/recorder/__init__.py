"""Observes TensorFlow's traces and XLA compilations. No other package touches TensorFlow's private API.

Start with `session`, which opens recordings. `hooks` wraps the functions that `internals` finds, and
`tracker` turns what the hooks see into the events of `tf_retracing.recording`.
"""

from tf_retracing.recorder.counts import WorkCounts, count_work
from tf_retracing.recorder.internals import UnsupportedTensorFlowError
from tf_retracing.recorder.process import recording_environment
from tf_retracing.recorder.session import watch_builds

__all__ = ["UnsupportedTensorFlowError", "WorkCounts", "count_work", "recording_environment", "watch_builds"]
