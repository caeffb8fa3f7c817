"""Explain the retraces in a TensorFlow program, and guard against them in tests."""

from tf_retracing.explain.budget import TraceBudgetExceeded, trace_budget
from tf_retracing.explain.finding import Finding, GraphCost
from tf_retracing.explain.report import Report, record
from tf_retracing.recorder import UnsupportedTensorFlowError

__all__ = [
    "Finding",
    "GraphCost",
    "Report",
    "TraceBudgetExceeded",
    "UnsupportedTensorFlowError",
    "record",
    "trace_budget",
]
