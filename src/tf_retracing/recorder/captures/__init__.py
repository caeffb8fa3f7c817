"""Notices when a graph runs although a Python value that was read while tracing it has since changed."""

from tf_retracing.recorder.captures.assignments import AssignmentWatch
from tf_retracing.recorder.captures.reads import Read, Reads, Setting
from tf_retracing.recorder.captures.self_test import watcher_works
from tf_retracing.recorder.captures.watch import ReadWatch

__all__ = ["AssignmentWatch", "Read", "ReadWatch", "Reads", "Setting", "watcher_works"]
