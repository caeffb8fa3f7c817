"""Turns a result or a variable into something that can be stored, and compared within a tolerance."""

import hashlib
import sys
from typing import Any

import numpy as np

from tf_retracing.recording.calls import Value

SMALL = 1024  # An array of up to this many items is always kept whole.
WHOLE_BYTES = 100_000_000  # Larger arrays are kept whole until a process has stored this much.
BLOCK = 256
# Items that swap places change their block's sum, since each place has its own weight.
_WEIGHTS = np.random.default_rng(0).permutation(
    np.linspace(-1, 1, BLOCK) + np.repeat([-0.5, 0.5], BLOCK // 2)
)


class Summariser:
    """Turns arrays into Values, and reduces large ones to block sums once WHOLE_BYTES are stored."""

    def __init__(self) -> None:
        self._stored_bytes = 0

    def result(self, result: Any) -> tuple[str, tuple[Value, ...]]:
        """Return the structure of a call's result, and its arrays."""
        tf = sys.modules["tensorflow"]
        try:
            structure = repr(tf.nest.map_structure(lambda part: type(part).__name__, result))
            leaves = tf.nest.flatten(result, expand_composites=True)
        except Exception:  # A user's container may refuse to be rebuilt, and the program must get its result.
            return "", (Value("0", type(result).__name__),)
        return structure, tuple(self.value(str(index), leaf) for index, leaf in enumerate(leaves))

    def value(self, name: str, leaf: Any) -> Value:
        """Return one array, whole or as block sums."""
        return self._within_budget(whole(name, leaf))

    def step(self, before: Value, after: Value) -> Value:
        """Return the change in a variable, or its new value if the two can't be subtracted as floats."""
        if after.numbers is None or after.numbers.dtype.kind not in "fc" or after.shape != before.shape:
            return self._within_budget(after)
        precision = 2.0**-7 if after.dtype == "bfloat16" else np.finfo(after.numbers.dtype).eps
        with np.errstate(all="ignore"):
            step, rounding = after.numbers - before.numbers, precision * np.abs(after.numbers)
        return self._within_budget(after._replace(numbers=step, digest=_digest(step), rounding=rounding))

    def _within_budget(self, value: Value) -> Value:
        if value.numbers is None or value.numbers.size <= SMALL:
            return value
        size = value.numbers.nbytes + np.asarray(value.rounding).nbytes
        if self._stored_bytes + size > WHOLE_BYTES:
            return in_blocks(value)
        self._stored_bytes += size
        return value


def whole(name: str, leaf: Any) -> Value:
    """Return a Value with all the items of an array, a tensor or a Python value."""
    if leaf is None:
        return Value(name, "None", digest=b"")
    try:
        array = np.asarray(leaf.numpy() if hasattr(leaf, "numpy") else leaf)
    except Exception:  # Some values, such as the handle of a dataset, can't be read.
        return Value(name, type(leaf).__name__)
    if array.dtype.kind in "OSU":
        items = array.ravel().tolist()
        is_text = all(isinstance(item, str | bytes) for item in items)
        digest = _digest(np.frombuffer(repr(items).encode(), "uint8")) if is_text else None
        return Value(name, "string" if is_text else type(leaf).__name__, array.shape, digest=digest)
    dtype = "float" if type(leaf) is float else array.dtype.name
    flat = (array.astype("float32") if dtype == "bfloat16" else array).flatten()
    return Value(name, dtype, array.shape, flat, _digest(flat))


def in_blocks(value: Value) -> Value:
    """Reduce a Value to a weighted sum of each block of its items."""
    if value.block_sizes is not None:
        return value
    rounding = np.broadcast_to(value.rounding, value.numbers.shape)
    return value._replace(
        numbers=_block_sums(value.numbers, _WEIGHTS),
        block_sizes=_block_sums(np.abs(value.numbers), np.abs(_WEIGHTS)),
        rounding=_block_sums(rounding, np.abs(_WEIGHTS)) if np.ndim(value.rounding) else 0.0,
    )


def _block_sums(items: Any, weights: Any) -> Any:
    padded = np.pad(items, (0, -items.size % BLOCK))
    with np.errstate(all="ignore"):
        return np.einsum("ij,j->i", np.nan_to_num(padded, copy=False).reshape(-1, BLOCK), weights)


def _digest(flat: Any) -> bytes:
    return hashlib.sha1(flat.view("uint8").data, usedforsecurity=False).digest()
