"""Summarises a value so that a change shows, without keeping it alive or calling the user's methods."""

import enum
import itertools
import sys
from typing import Any

from tf_retracing.recorder.arguments import shorten, show

SIMPLE = frozenset({type(None), bool, int, float, complex, str, bytes})
SAMPLE = 32  # A longer array or container is known by its size and this many of its items.
_MAX_TENSOR = 1 << 16  # Reading a tensor copies it, perhaps from a GPU.
_SHOWN_ITEMS = 3


def is_array(value: object) -> bool:
    """Return whether a value is a plain NumPy array, without importing NumPy."""
    return "numpy" in sys.modules and type(value) is sys.modules["numpy"].ndarray


def _is_numpy_scalar(value: object) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic)


def is_tensor(value: object) -> bool:
    """Return whether a value is an eager tensor."""
    return type(value).__name__ == "EagerTensor"


def is_stateful(value: object) -> bool:
    """Return whether a value is a variable, model, optimizer or the like.

    A graph sees changes inside such an object, but doesn't see the object being replaced.
    """
    names = [base.__name__ for base in type(value).__mro__]
    return "Trackable" in names and "Function" not in names and not isinstance(value, list | tuple | dict)


def summary(value: Any, *, nested: bool = False) -> object:
    """Return plain data that changes if a new trace would differ, or None if that can't be judged."""
    if type(value) in SIMPLE:
        return (value if value == value else "nan",)
    if isinstance(value, enum.Enum) or is_stateful(value):
        return id(value)
    if _is_numpy_scalar(value):
        return (value.item(),)
    if is_array(value):
        return value.shape, value.flat[:: value.size // SAMPLE + 1].tobytes()
    if is_tensor(value):
        if value.dtype.is_numpy_compatible and (size := value.shape.num_elements()) <= _MAX_TENSOR:
            return str(value.numpy().ravel()[:: size // SAMPLE + 1].tolist())
        return value._id
    if isinstance(value, list | tuple | dict) and not nested:
        items = itertools.islice(value.values() if isinstance(value, dict) else value, SAMPLE)
        return len(value), [summary(item, nested=True) for item in items]
    return None


def text(value: Any) -> str:
    """Return a short text that shows a value in a report."""
    if _is_numpy_scalar(value):
        return show(value.item())
    if is_tensor(value) and value.dtype.is_numpy_compatible and value.shape.num_elements() <= _MAX_TENSOR:
        value = sys.modules["numpy"].asarray(value)
    if is_array(value):
        items = ", ".join(
            f"{item:g}" if type(item) is float else show(item) for item in value.flat[:_SHOWN_ITEMS].tolist()
        )
        return shorten(f"[{items}{', ...' * (value.size > _SHOWN_ITEMS)}]" if value.shape else items)
    if isinstance(value, list | tuple):
        items = ", ".join(map(show, itertools.islice(value, _SHOWN_ITEMS)))
        return shorten(f"[{items}]") if len(value) <= _SHOWN_ITEMS else f"<{len(value)} items>"
    return show(value)
