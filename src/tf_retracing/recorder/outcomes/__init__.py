"""Writes down what calls return and change, so that `fix` can compare two runs of a program."""

from tf_retracing.recorder.outcomes.hooks import observe_calls

__all__ = ["observe_calls"]
