"""Finds stale captures: runs of a graph after a change to a Python value that its trace read.

`watch` follows the user's code during a trace. `bytecode` finds the expressions in that code, `resolver`
evaluates them, and `reads` keeps a way to evaluate each one again before the graph runs.
"""

from tf_retracing.recorder.captures.assignments import AssignmentWatch
from tf_retracing.recorder.captures.reads import KerasSetting, Read, Reads
from tf_retracing.recorder.captures.self_test import watcher_works
from tf_retracing.recorder.captures.watch import ReadWatch

__all__ = ["AssignmentWatch", "KerasSetting", "Read", "ReadWatch", "Reads", "watcher_works"]
