"""Observe TensorFlow's traces and XLA compilations. No other package touches TensorFlow's private API."""

from tf_retracing.recorder.counts import WorkCounts, count_work

__all__ = ["WorkCounts", "count_work"]
