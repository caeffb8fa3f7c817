"""The forms in which a remedy for changing arguments is tried. The source doesn't show which will run."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import AsTensor, Cast, DropXla, FreeSizes


class Declaration(enum.Enum):
    NONE = enum.auto()
    SIGNATURE = enum.auto()
    REDUCE_RETRACING = enum.auto()


class Reach(enum.Enum):
    """Which sizes are read when the graph runs."""

    FUNCTION = enum.auto()  # On the axes that vary, in the function and the helpers that only it calls.
    CALLEES = enum.auto()  # Also in whatever else ran in its trace.
    EVERY_AXIS = enum.auto()


@dataclass(frozen=True)
class Plan:
    # The dtype for each argument that is a Python value, and for each whose dtype varies.
    tensors: dict[str, str] = field(default_factory=dict)
    casts: dict[str, str] = field(default_factory=dict)
    declaration: Declaration = Declaration.NONE
    converts_in_call: bool = True  # Otherwise the signature converts them.
    drops_xla: bool = False
    casts_if_unsure: bool = True
    reach: Reach = Reach.FUNCTION
    is_exact: bool = False  # Whether it guesses no dtype, and so ignores those in `tensors`.


def plans_for(problem: Problem) -> Iterator[Plan]:
    """The likeliest first, and then those that differ from it in one respect."""
    remedy = problem.remedy
    tensors = {each.path: _likely_dtypes(each) for each in remedy.only(AsTensor)}
    casts = {each.path: list(each.dtypes) for each in remedy.only(Cast)}
    has_shapes = bool(remedy.only(FreeSizes))

    def with_dtypes(plan: Plan, choice: int) -> Plan:
        def pick(options: dict[str, list[str]]) -> dict[str, str]:
            return {path: dtypes[min(choice, len(dtypes) - 1)] for path, dtypes in options.items()}

        return replace(plan, tensors=pick(tensors), casts=pick(casts))

    meets_floats = has_shapes or any(
        "float" in dtype for each in remedy.only(AsTensor) for dtype in each.dtypes
    )
    forms = _forms(has_shapes=has_shapes, is_partial=problem.observed.is_partial)
    first, *others = (with_dtypes(replace(plan, casts_if_unsure=meets_floats), 0) for plan in forms)
    plans = [
        first,
        replace(first, reach=Reach.CALLEES),
        replace(first, casts_if_unsure=not meets_floats),
        replace(first, reach=Reach.EVERY_AXIS),
        replace(first, reach=Reach.CALLEES, casts_if_unsure=not meets_floats),
    ]
    plans += [with_dtypes(first, 1), *others, with_dtypes(first, 2), with_dtypes(first, 3)]
    plans += [with_dtypes(other, choice) for other in others for choice in (1, 2)]
    declaration = Declaration.REDUCE_RETRACING if has_shapes else Declaration.NONE
    if not any(each.is_needed for each in remedy.only(DropXla)):
        if not casts:
            yield Plan(first.tensors, declaration=declaration, is_exact=True)
        yield from plans
        # Python often uses a string as a key or a switch, and the numbers alone may save most of the traces.
        numbers = {path: dtype for path, dtype in first.tensors.items() if dtype != "string"}
        if numbers and numbers != first.tensors:
            yield replace(first, tensors=numbers, declaration=declaration)
    if remedy.only(DropXla):
        yield from (replace(plan, drops_xla=True) for plan in plans)


def _forms(*, has_shapes: bool, is_partial: bool) -> list[Plan]:
    """A signature would refuse a shape that comes after a run was cut short, such as a last batch's."""
    signature = Plan(declaration=Declaration.SIGNATURE, converts_in_call=False)
    relaxed = Plan(declaration=Declaration.REDUCE_RETRACING)
    if not has_shapes:
        return [Plan()] if is_partial else [Plan(), signature]
    return [relaxed] if is_partial else [signature, replace(signature, converts_in_call=True), relaxed]


def _likely_dtypes(action: AsTensor) -> list[str]:
    """Those that the graphs showed it to meet, and then guesses."""
    guesses = ["int32", "float32", "int64", "float64"] if action.types == {"int"} else ["float32", "float64"]
    is_number = action.types <= {"int", "float"}
    return list(dict.fromkeys([*action.dtypes, *guesses])) if is_number else list(action.dtypes)
