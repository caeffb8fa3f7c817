"""Lists the forms of an edit for changing arguments. Only a trial can show which of them works."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor, Cast, DropXla, FreeSizes


class TracingOption(enum.Enum):
    """The option that the `tf.function` is given, so that one graph takes more inputs."""

    NONE = enum.auto()
    SIGNATURE = enum.auto()
    REDUCE_RETRACING = enum.auto()


class SizeScope(enum.Enum):
    """Which reads of a size are changed to `tf.shape`."""

    FUNCTION = enum.auto()  # Those of the varying axes, in the function and helpers that only it calls.
    CALLEES = enum.auto()  # Those of the varying axes, in every function that ran in the trace.
    EVERY_AXIS = enum.auto()  # As CALLEES, but for any axis of a tensor that is computed from an argument.


@dataclass(frozen=True)
class Plan:
    """The choices that make one form of an edit."""

    tensors: dict[str, str] = field(default_factory=dict)  # The dtype for each Python value that is passed.
    casts: dict[str, str] = field(default_factory=dict)  # The dtype for each tensor whose dtype varies.
    option: TracingOption = TracingOption.NONE
    converts_in_call: bool = True  # If not, the signature turns the Python values into tensors.
    drops_xla: bool = False
    casts_if_unsure: bool = True  # Whether an integer is cast to float where it may or may not meet a float.
    size_scope: SizeScope = SizeScope.FUNCTION
    is_exact: bool = (
        False  # An exact plan guesses no dtype, so it ignores those in `tensors`. It may be safe.
    )


def plans_for(problem: Problem) -> Iterator[Plan]:
    """Yield the exact plan, then the likeliest guess, and then the guesses that differ a little from it."""
    remedy = problem.remedy
    tensors = {action.path: _likely_dtypes(action) for action in remedy.only(AsTensor)}
    casts = {action.path: list(action.dtypes) for action in remedy.only(Cast)}
    has_shapes = bool(remedy.only(FreeSizes))

    def with_dtypes(plan: Plan, choice: int) -> Plan:
        def pick(options: dict[str, list[str]]) -> dict[str, str]:
            return {path: dtypes[min(choice, len(dtypes) - 1)] for path, dtypes in options.items()}

        return replace(plan, tensors=pick(tensors), casts=pick(casts))

    dtypes_met = (dtype for action in remedy.only(AsTensor) for dtype in action.dtypes)
    meets_floats = has_shapes or any("float" in dtype for dtype in dtypes_met)
    forms = _forms(has_shapes=has_shapes, is_partial=problem.observed.is_partial)
    first, *others = (with_dtypes(replace(plan, casts_if_unsure=meets_floats), 0) for plan in forms)
    plans = [
        first,
        replace(first, size_scope=SizeScope.CALLEES),
        replace(first, casts_if_unsure=not meets_floats),
        replace(first, size_scope=SizeScope.EVERY_AXIS),
        replace(first, size_scope=SizeScope.CALLEES, casts_if_unsure=not meets_floats),
    ]
    plans += [with_dtypes(first, 1), *others, with_dtypes(first, 2), with_dtypes(first, 3)]
    plans += [with_dtypes(other, choice) for other in others for choice in (1, 2)]
    option = TracingOption.REDUCE_RETRACING if has_shapes else TracingOption.NONE
    if not any(action.is_needed for action in remedy.only(DropXla)):
        if not casts:
            yield Plan(first.tensors, option=option, is_exact=True)
        yield from plans
        # Python often uses a string as a key or a switch, and the numbers alone may save most of the traces.
        numbers = {path: dtype for path, dtype in first.tensors.items() if dtype != "string"}
        if numbers and numbers != first.tensors:
            yield replace(first, tensors=numbers, option=option)
    if remedy.only(DropXla):
        yield from (replace(plan, drops_xla=True) for plan in plans)


def _forms(*, has_shapes: bool, is_partial: bool) -> list[Plan]:
    """Return the plans that differ in the function's option, the likeliest first.

    A run that was cut short gets no signature, which would refuse a later shape such as the last batch's.
    """
    signature = Plan(option=TracingOption.SIGNATURE, converts_in_call=False)
    relaxed = Plan(option=TracingOption.REDUCE_RETRACING)
    if not has_shapes:
        return [Plan()] if is_partial else [Plan(), signature]
    return [relaxed] if is_partial else [signature, replace(signature, converts_in_call=True), relaxed]


def _likely_dtypes(action: AsTensor) -> list[str]:
    """Return the dtypes to try for a value: those that it met in the graphs, and then guesses."""
    guesses = ["int32", "float32", "int64", "float64"] if action.types == {"int"} else ["float32", "float64"]
    is_number = action.types <= {"int", "float"}
    return list(dict.fromkeys([*action.dtypes, *guesses])) if is_number else list(action.dtypes)
