"""Reduces a result or a variable to something small that can still be compared within a tolerance."""

import hashlib
import sys
from typing import Any

import numpy as np

from tf_retracing.recording.calls import Value

WHOLE = 1024  # An array of up to this many items is kept whole.
_BLOCKS = WHOLE // 4


def describe_result(result: Any) -> tuple[str, tuple[Value, ...]]:
    """Its structure, and its arrays."""
    tf = sys.modules["tensorflow"]
    try:
        structure = repr(tf.nest.map_structure(lambda part: type(part).__name__, result))
        leaves = tf.nest.flatten(result, expand_composites=True)
    except Exception:  # A user's own container may refuse to be rebuilt, and the program must get its result.
        return "", (Value("0", type(result).__name__),)
    return structure, tuple(describe(str(index), leaf) for index, leaf in enumerate(leaves))


def describe(name: str, leaf: Any) -> Value:
    if leaf is None:
        return Value(name, "None", digest=b"")
    try:
        array = np.asarray(leaf.numpy() if hasattr(leaf, "numpy") else leaf)
    except Exception:  # Such as the handle of a dataset.
        return Value(name, type(leaf).__name__)
    if array.dtype.kind in "OSU":
        items = array.ravel().tolist()
        is_text = all(isinstance(item, str | bytes) for item in items)
        digest = _digest(repr(items).encode()) if is_text else None
        return Value(name, "string" if is_text else type(leaf).__name__, array.shape, digest=digest)
    dtype = "float" if type(leaf) is float else array.dtype.name
    flat = np.ascontiguousarray(array.astype("float32") if dtype == "bfloat16" else array).ravel()
    return Value(name, dtype, array.shape, _reduced(flat), _digest(flat.view("uint8").data))


def _reduced(items: Any) -> Any:
    """A large array is known by the first, the least, the greatest and the mean of each of its blocks."""
    if items.size <= WHOLE:
        return items.copy()
    edges = np.linspace(0, items.size, _BLOCKS + 1, dtype=int)
    starts = edges[:-1]
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(items, starts, dtype=np.result_type(items.dtype, "float64"))
        extremes = [each.reduceat(items, starts) for each in (np.minimum, np.maximum)]
        return np.concatenate([items[starts], *extremes, sums / np.diff(edges)])


def _digest(data: Any) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()
