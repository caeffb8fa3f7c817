"""Decides what to do about a fault, for both `explain` and `fix`."""

from collections.abc import Sequence

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy import arguments, pipelines, remade, xla
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.recording import Build


def remedy_for(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    """`lead` is the build that the fault is reported under, and `builds` are all of the program's."""
    if fault.addition:
        return remade.additions(fault, fault.addition)
    match fault.cause:
        case Cause.NEW_FUNCTION:
            return remade.new_function(fault, lead, builds)
        case Cause.NEW_MODEL:
            return remade.new_model(fault, lead)
        case Cause.NEW_DATASET:
            return pipelines.new_dataset(fault, lead)
        case Cause.XLA_SHAPE:
            return xla.new_shapes(fault, lead)
    return arguments.changing_arguments(fault, lead.function, builds)
