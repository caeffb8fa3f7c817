"""Decides, from the calls that were traced, how a function's arguments might be made alike."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.changes import SEQUENCES, Variation, holds_python_values
from tf_retracing.explain.python_values import OTHER_DTYPES, dtypes_met, leaf_types, list_shape, uses_of
from tf_retracing.fix.problem import NoEditError, Problem
from tf_retracing.recording import Kind, Origin, Syntax

_MANY_VALUES = 3  # An argument with fewer is a setting, which deserves its own graphs.
_GUESSES = {"int": ["int32", "float32", "int64", "float64"], "float": ["float32", "float64"]}


class Declaration(enum.Enum):
    NONE = enum.auto()
    SIGNATURE = enum.auto()
    REDUCE_RETRACING = enum.auto()


@dataclass(frozen=True)
class Plan:
    tensors: dict[str, str] = field(
        default_factory=dict
    )  # The dtype for each argument that is a Python value.
    casts: dict[str, str] = field(default_factory=dict)  # The dtype for each whose dtype varies.
    declaration: Declaration = Declaration.NONE
    converts_in_call: bool = True  # Otherwise the signature converts them.
    drops_xla: bool = False
    casts_if_unsure: bool = True
    reads_every_size_late: bool = False
    is_exact: bool = (
        False  # Whether no dtype is guessed. The dtypes in `tensors` are then only what was seen.
    )


def changes_of(problem: Problem) -> list[Variation]:
    """The one that is to blame, and any other that would leave as many traces behind."""
    changes = problem.fault.changes if problem.fault else []
    return changes[:1] + [
        each for each in changes[1:] if len(each.texts) >= _MANY_VALUES or each.cause == Cause.SHAPE
    ]


def plans_for(problem: Problem) -> Iterator[Plan]:
    """The likeliest first, and then those that differ from it in one respect."""
    if problem.finding.cause == Cause.XLA_SHAPE:
        yield Plan(drops_xla=True)
        return
    _refuse_hopeless(problem)
    changes = changes_of(problem)
    values = [each for each in changes if each.cause == Cause.PYTHON_VALUE and not _is_flag(each)]
    tensors = {each.path: _dtypes(problem, each) for each in values}
    casts = {each.path: _common_dtypes(each) for each in changes if each.cause == Cause.DTYPE}
    has_shapes = any(each.cause == Cause.SHAPE and len(each.texts) >= _MANY_VALUES for each in changes)
    has_shapes |= problem.finding.cause == Cause.SHAPE or any(map(_varies_in_length, values))
    if not (tensors or casts or has_shapes):
        raise NoEditError("No argument could be turned into a tensor.")

    def with_dtypes(plan: Plan, choice: int) -> Plan:
        def pick(options: dict[str, list[str]]) -> dict[str, str]:
            return {path: dtypes[min(choice, len(dtypes) - 1)] for path, dtypes in options.items()}

        return replace(plan, tensors=pick(tensors), casts=pick(casts))

    meets_floats = has_shapes or any(
        "float" in each for value in values for each in _dtypes_met(problem, value)
    )
    forms = (replace(plan, casts_if_unsure=meets_floats) for plan in _forms(problem, has_shapes))
    first, *others = (with_dtypes(plan, 0) for plan in forms)
    plans = [
        first,
        replace(first, casts_if_unsure=not meets_floats),
        replace(first, reads_every_size_late=True),
    ]
    plans += [with_dtypes(first, 1), *others, with_dtypes(first, 2), with_dtypes(first, 3)]
    plans += [with_dtypes(other, choice) for other in others for choice in (1, 2)]
    if not (problem.function.jit_compile and has_shapes):  # XLA would still compile for each shape.
        if not casts:
            declaration = Declaration.REDUCE_RETRACING if has_shapes else Declaration.NONE
            exact = Plan(first.tensors, declaration=declaration, is_exact=True)
            yield from (exact, replace(exact, reads_every_size_late=True))
        yield from plans
    if problem.function.jit_compile:
        yield from (replace(plan, drops_xla=True) for plan in plans)


def _forms(problem: Problem, has_shapes: bool) -> list[Plan]:
    signature = Plan(declaration=Declaration.SIGNATURE, converts_in_call=False)
    if not has_shapes:
        return [Plan()] if problem.observed.is_partial else [Plan(), signature]
    relaxed = Plan(declaration=Declaration.REDUCE_RETRACING)
    if (
        problem.observed.is_partial
    ):  # A signature would refuse a shape that comes after the cut, such as a last batch.
        return [relaxed]
    return [signature, replace(signature, converts_in_call=True), relaxed]


def _refuse_hopeless(problem: Problem) -> None:
    function, leading = problem.function, changes_of(problem)[0]
    if function.origin is Origin.KERAS:
        raise NoEditError("The function is Keras's own.")
    if any(build.parent and build.parent.function is build.function for build in problem.culprits):
        raise NoEditError("It calls itself, and with a tensor the recursion would never end.")
    holds_values = all(node.kind is not Kind.CONTAINER or holds_python_values(node) for node in leading.nodes)
    if leading.cause == Cause.STRUCTURE and not holds_values:
        raise NoEditError(
            "The function would have to take one tensor in place of a container, which is a rewrite."
        )


def _is_flag(change: Variation) -> bool:
    return set(leaf_types(change.nodes)) <= {"bool", "NoneType"} and len(change.texts) < _MANY_VALUES


def _varies_in_length(change: Variation) -> bool:
    return (
        any(node.type_name in SEQUENCES for node in change.nodes)
        and len(set(map(list_shape, change.nodes))) > 1
    )


def _dtypes_met(problem: Problem, change: Variation) -> list[str]:
    return dtypes_met(uses_of(change.path, problem.culprits), set(leaf_types(change.nodes)))


def _dtypes(problem: Problem, change: Variation) -> list[str]:
    """Those that the graphs showed it to meet, and then guesses."""
    types, met = set(leaf_types(change.nodes)), _dtypes_met(problem, change)
    if not met and any(Syntax.INDEX in use.syntax for use in uses_of(change.path, problem.culprits)):
        raise NoEditError(f"{change.path} indexes something of Python's, which a tensor can't.")
    if types <= {"int", "float"}:
        return list(dict.fromkeys(met + _GUESSES["float" if "float" in types else "int"]))
    if len(types) == 1 and types <= set(OTHER_DTYPES):
        return met
    raise NoEditError(f"{change.path} takes values that no one tensor can hold: {', '.join(sorted(types))}.")


def _common_dtypes(change: Variation) -> list[str]:
    """The usual one if it loses nothing that was seen, and the widest."""
    seen = set(change.texts)
    if not any("float" in dtype for dtype in seen):
        return ["int64", "float32"] if seen & {"int64", "uint32", "uint64"} else ["int32", "int64"]
    return ["float32", "float64"]
