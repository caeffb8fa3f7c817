"""Compares two arrays, within rounding."""

from typing import Any, NamedTuple

import numpy as np

from tf_retracing.recorder.outcomes.summaries import in_blocks
from tf_retracing.recording.calls import Value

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
_NEAR_ZERO_PERCENTILE = 25


class Mismatch(NamedTuple):
    text: str
    distance: float = float("inf")  # The largest difference of the items that are out of tolerance.
    size: float = 0.0  # That of a usual item.


def mismatch(old: Value, new: Value, *, dtypes_may_differ: bool = False) -> Mismatch | None:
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
    sizes = np.nan_to_num(
        np.abs(_wide(old.numbers)) if old.block_sizes is None else old.block_sizes, posinf=0
    )
    # An item near zero may be the difference of large ones. Equal items, such as a mask's, set no scale.
    usual = float(np.percentile(sizes[distances > 0], _NEAR_ZERO_PERCENTILE, method="lower"))
    allowed = TOLERANCES.get(old.dtype, 0.0) * np.maximum(sizes, usual) + np.nan_to_num(
        2 * old.rounding, posinf=0
    )
    if not (is_out := distances > allowed).any():
        return None
    index = is_out.argmax()
    text = (
        f"{new.numbers[index]!s} in place of {old.numbers[index]!s}"
        if old.block_sizes is None
        else "other items"
    )
    return Mismatch(text, float(distances[is_out].max()), float(np.median(sizes[distances > 0])))


def distance(old: Value, new: Value) -> float:
    """The largest difference of two items, which is infinite if they can't be set side by side."""
    if old.digest == new.digest and old.shape == new.shape:
        return 0.0
    if old.shape != new.shape or old.numbers is None or new.numbers is None:
        return float("inf")
    return float(_distances(*_alike(old, new)).max(initial=0))


def _alike(old: Value, new: Value) -> tuple[Value, Value]:
    are_whole = old.block_sizes is None and new.block_sizes is None
    return (old, new) if are_whole else (in_blocks(old), in_blocks(new))


def _distances(old: Value, new: Value) -> Any:
    one, other = _wide(old.numbers), _wide(new.numbers)
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf)
    return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0.0, distances)


def _wide(numbers: Any) -> Any:
    return numbers.astype(np.result_type(numbers, "float64"))
