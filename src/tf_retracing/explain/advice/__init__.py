"""Say what went wrong in a fault, how to fix that very function, and which case measures the fix."""

from tf_retracing.explain.advice import arguments, remade, shapes, values
from tf_retracing.explain.advice.advice import Advice
from tf_retracing.explain.advice.state import late_variable, stale_capture
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.recording import Function

__all__ = ["Advice", "advise", "late_variable", "stale_capture"]

_ADVISERS = {
    Cause.SHAPE: shapes.shape,
    Cause.XLA_SHAPE: shapes.xla_shape,
    Cause.PYTHON_VALUE: values.python_value,
    Cause.DTYPE: arguments.dtype,
    Cause.OBJECT_IDENTITY: arguments.object_identity,
    Cause.STRUCTURE: arguments.structure,
    Cause.VARIABLE: arguments.variable,
    Cause.UNKNOWN: arguments.unknown,
    Cause.NEW_MODEL: remade.new_model,
    Cause.NEW_FUNCTION: remade.new_function,
    Cause.NEW_DATASET: remade.new_dataset,
}


def advise(fault: Fault, function: Function) -> Advice:
    """The advice for a fault, given the function that it is reported under."""
    return _ADVISERS[fault.cause](fault, function)
