"""Describes a variable that a trace wasn't allowed to create, while its creators are still on the stack."""

from types import FrameType

from tf_retracing.recorder.callers import outwards, users_site
from tf_retracing.recorder.internals import FUNCTION_PACKAGE
from tf_retracing.recording import Build, LateVariable

_MESSAGES = ("singleton tf.Variables", "create variables on non-first call")
_OPTIMIZERS = ("Optimizer", "OptimizerV2")
_OWNERS = (*_OPTIMIZERS, "Layer", "Metric", "Module")


def is_late_variable(error: ValueError) -> bool:
    """Return whether an error is TensorFlow's refusal to create a variable in a trace."""
    return any(message in str(error) for message in _MESSAGES)


def describe_late_variable(caller: FrameType, trace: Build) -> LateVariable:
    """Find the user's line, and the layer, metric, module or optimizer, that tried to create a variable."""
    owner, site = None, None
    for frame in outwards(caller):
        if str(frame.f_globals.get("__name__")).startswith(FUNCTION_PACKAGE) and site:
            break
        site = site or users_site(frame)
        if owner is None and _is_a(type(frame.f_locals.get("self")), _OWNERS):
            owner = type(frame.f_locals["self"])
    is_optimizer = owner is not None and _is_a(owner, _OPTIMIZERS)
    name = owner.__name__ if owner else None
    return LateVariable(trace.function, trace.site, site, name, is_optimizer, hasattr(owner, "build"))


def _is_a(kind: type, endings: tuple[str, ...]) -> bool:
    return any(base.__name__.endswith(endings) for base in kind.__mro__)
