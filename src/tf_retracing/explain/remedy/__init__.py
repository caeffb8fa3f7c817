"""Decides what to do about a fault, for both `explain` and `fix`."""

from collections.abc import Sequence

from tf_retracing.explain import noise
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy import arguments, pipelines, remade, xla
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.recording import Build


def remedy_for(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
    """Return the remedy for a fault.

    `lead` is the build that the finding is named after, and `builds` has every build of the program.
    """
    remedy = _for_the_cause(fault, lead, builds)
    # Separate models may be meant to start from the same random numbers, so they get no such warning.
    if fault.cause == Cause.NEW_MODEL or fault.addition or not noise.repeating(fault.culprits):
        return remedy
    cost = f" The case {remedy.case} measures the retracing itself." if remedy.case else ""
    reason = f"{remedy.reason} {noise.REPEATS}, which can spoil training or sampling.{cost}"
    return remedy._replace(reason=reason, case=noise.CASE)


def _for_the_cause(fault: Fault, lead: Build, builds: Sequence[Build]) -> Remedy:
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
