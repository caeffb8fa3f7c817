"""Compares what the calls of two runs returned and changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_retracing.explain.builds import grouped
from tf_retracing.fix.trial import Trial
from tf_retracing.recording.calls import Call, Value

# Relative. Python's floats mostly come from float32 tensors.
TOLERANCES = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float": 1e-4,
    "float16": 1e-2,
    "bfloat16": 2e-2,
}
# A result near zero may be the difference of large ones, so this share of the largest counts as its size.
NEAR_ZERO = 0.01
# An optimizer magnifies rounding. Where so many variables change together, each may differ by so many
# times the tolerance of its largest item.
TRAINED_TOGETHER, TRAINING_SLACK = 4, 10


class Difference(NamedTuple):
    text: str
    is_random: bool = False  # Whether random operations had run by then.


def first_difference(before: Trial, after: Trial, *, dtypes_may_differ: bool = False) -> Difference | None:
    is_unordered = before.is_concurrent or after.is_concurrent
    old, new = (_by_function(trial.calls, is_unordered) for trial in (before, after))
    # A function's own mismatch says more than one that follows from it, and usually comes sooner.
    position = {id(call): index for index, call in enumerate(before.calls)}
    found: list[tuple[int, str]] = []
    for function in dict.fromkeys([*old, *new]):
        for call, text in _differences(old[function], new[function], dtypes_may_differ):
            found.append((position.get(id(call), len(before.calls)), text))
            break
    found += [(len(before.calls), text) for text in _last_differences(before, after)]
    if not found:
        return None
    index, text = min(found)
    return Difference(text, any(call.is_random for call in before.calls[: index + 1]))


def _by_function(calls: Sequence[Call], is_unordered: bool) -> dict[str, list[Call]]:
    ordered = sorted(calls, key=_content) if is_unordered else calls
    return defaultdict(
        list, {group[0].function: group for group in grouped(ordered, lambda call: call.function)}
    )


def _content(call: Call) -> tuple[Any, ...]:
    return call.structure, [_sort_key(value) for value in call.returned], sorted(map(_sort_key, call.changed))


def _sort_key(value: Value) -> tuple[Any, ...]:
    if value.numbers is None:
        return value.shape, 0.0, value.digest or b""
    return value.shape, float(np.nan_to_num(value.numbers).real.sum(dtype="float64")), b""


def _differences(
    old: Sequence[Call], new: Sequence[Call], dtypes_may_differ: bool
) -> Iterator[tuple[Call | None, str]]:
    usual = _usual_sizes(old)
    for was, now in zip(old, new, strict=False):
        call = f"call {was.number} of {was.function}"
        if was.structure != now.structure or len(was.returned) != len(now.returned):
            yield was, f"{call} returned {now.structure} in place of {was.structure}"
        for one, other in zip(was.returned, now.returned, strict=False):
            least = NEAR_ZERO * max(usual[one.name], _size(one))
            if text := _mismatch(one, other, least, dtypes_may_differ):
                yield was, f"{call} returned {text}"
        for side, opposite in ((was, now), (now, was)):
            for variable in _unmatched(side.changed, [*opposite.changed, *opposite.unchanged]):
                yield was, f"{call} left {_named(variable)} with another value"
    if len(old) != len(new):
        yield None, f"{(old or new)[0].function} was called a different number of times"


def _last_differences(before: Trial, after: Trial) -> Iterator[str]:
    if len(before.last_states) != len(after.last_states):
        return  # A pool may stop a worker before it can write its own.
    old, new = (
        [each for state in trial.last_states for each in state.variables] for trial in (before, after)
    )
    for variable in [*_unmatched(old, new), *_unmatched(new, old)]:
        yield f"{_named(variable)} ended with another value"


def _named(variable: Value) -> str:
    return f"the variable {variable.name.removesuffix(':0')} {variable.shape}"


def _unmatched(variables: Sequence[Value], others: Sequence[Value]) -> Iterator[Value]:
    """Variables come in no fixed order, and many share a name."""
    slack = TRAINING_SLACK if len(variables) >= TRAINED_TOGETHER else NEAR_ZERO
    for variable in variables:
        namesakes = (each for each in others if each.name == variable.name)
        if all(_mismatch(variable, each, slack * _size(variable)) for each in namesakes):
            yield variable


def _usual_sizes(calls: Sequence[Call]) -> dict[str, float]:
    """For each of a function's results, the median over its calls."""
    values = [value for call in calls for value in call.returned]
    return {
        group[0].name: float(np.median([_size(value) for value in group]))
        for group in grouped(values, lambda value: value.name)
    }


def _size(value: Value) -> float:
    if value.dtype not in TOLERANCES:
        return 0.0
    return float(np.abs(value.numbers[np.isfinite(value.numbers)]).max(initial=0))


def _mismatch(old: Value, new: Value, least_size: float, dtypes_may_differ: bool = False) -> str | None:
    """An item smaller than `least_size` gets the tolerance of one that large."""
    if old.shape != new.shape:
        return f"the shape {new.shape} in place of {old.shape}"
    are_numbers = old.numbers is not None and new.numbers is not None
    if old.dtype != new.dtype and not (dtypes_may_differ and are_numbers):
        return f"{new.dtype} in place of {old.dtype}"
    if old.dtype == new.dtype and old.digest == new.digest:
        return None
    if are_numbers:
        tolerance = TOLERANCES.get(old.dtype, 0.0)
        wide = [each.numbers.astype(np.result_type(each.numbers, "float64")) for each in (new, old)]
        is_close = np.isclose(wide[0], wide[1], rtol=tolerance, atol=tolerance * least_size, equal_nan=True)
        if not is_close.all():
            index = is_close.argmin()
            return f"{new.numbers[index]!s} in place of {old.numbers[index]!s}"
        if tolerance or old.dtype != new.dtype:
            return None
    return f"another {old.dtype} value"
