"""Compares two arrays, within rounding."""

from typing import Any, NamedTuple

import numpy as np

from tf_retracing.recorder.outcomes.summaries import in_blocks
from tf_retracing.recording.calls import Value

# These are relative tolerances. Python's float gets that of float32, since most come from float32 tensors.
TOLERANCES = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float": 1e-4,
    "float16": 1e-2,
    "bfloat16": 2e-2,
}
_NEAR_ZERO_PERCENTILE = 25


class Mismatch(NamedTuple):
    """How two values differ beyond their tolerance."""

    text: str
    distance: float = float("inf")  # The largest difference among the items that are out of tolerance.
    size: float = 0.0  # The median magnitude of the items that differ.


def mismatch(old: Value, new: Value, *, dtypes_may_differ: bool = False) -> Mismatch | None:
    """Return how two values differ, or None if they agree to within rounding."""
    if old.shape != new.shape:
        return Mismatch(f"the shape {new.shape} in place of {old.shape}")
    are_numbers = old.numbers is not None and new.numbers is not None
    if old.dtype != new.dtype and not (dtypes_may_differ and are_numbers):
        return Mismatch(f"{new.dtype} in place of {old.dtype}")
    if old.dtype == new.dtype and old.digest == new.digest:
        return None
    if not are_numbers:
        return Mismatch(f"another {old.dtype} value")
    old, new = _alike(old, new)
    distances = _distances(old, new)
    if not distances.any():
        is_exact = old.dtype == new.dtype and old.dtype not in TOLERANCES
        return Mismatch(f"another {old.dtype} value", 1.0) if is_exact else None
    is_whole = old.block_sizes is None
    sizes = np.nan_to_num(np.abs(_wide(old.numbers)) if is_whole else old.block_sizes, posinf=0)
    # An item near zero may be the difference of two large ones, so it is judged on the scale of the others.
    # Items that are equal in both runs, such as a mask's -1e9, don't count towards that scale.
    usual = float(np.percentile(sizes[distances > 0], _NEAR_ZERO_PERCENTILE, method="lower"))
    rounding = np.nan_to_num(2 * old.rounding, posinf=0)
    allowed = TOLERANCES.get(old.dtype, 0.0) * np.maximum(sizes, usual) + rounding
    if not (is_out := distances > allowed).any():
        return None
    index = is_out.argmax()
    text = f"{new.numbers[index]!s} in place of {old.numbers[index]!s}" if is_whole else "other items"
    return Mismatch(text, float(distances[is_out].max()), float(np.median(sizes[distances > 0])))


def distance(old: Value, new: Value) -> float:
    """Return the largest difference between the items of two values, or infinity if they can't be paired."""
    if old.digest == new.digest and old.shape == new.shape:
        return 0.0
    if old.shape != new.shape or old.numbers is None or new.numbers is None:
        return float("inf")
    return float(_distances(*_alike(old, new)).max(initial=0))


def _alike(old: Value, new: Value) -> tuple[Value, Value]:
    """Return two values in the same form: both whole, or both as weighted sums of blocks."""
    are_whole = old.block_sizes is None and new.block_sizes is None
    return (old, new) if are_whole else (in_blocks(old), in_blocks(new))


def _distances(old: Value, new: Value) -> Any:
    one, other = _wide(old.numbers), _wide(new.numbers)
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf)
    return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0.0, distances)


def _wide(numbers: Any) -> Any:
    return numbers.astype(np.result_type(numbers, "float64"))
