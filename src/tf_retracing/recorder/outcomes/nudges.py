"""Disturbs a run by as much as rounding could, to show how much the program magnifies such errors."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

NUDGED_CALLS = 8  # Before each of a function's first calls, its variables are nudged as well as its inputs.
_generator = np.random.default_rng(0)


def nudged(tensor: Any) -> Any:
    """Return a tensor with each item moved by a unit or two in its last place.

    Whole numbers are left alone, since they may be labels.
    """
    tf = sys.modules["tensorflow"]
    if type(tensor).__name__ != "EagerTensor" or tensor.dtype not in (tf.float32, tf.float64):
        return tensor
    items = tensor.numpy()
    signs = _generator.choice([-1, 1], np.shape(items)) * (items != np.round(items))
    return tensor * (1 + np.finfo(items.dtype).eps * signs).astype(items.dtype)


def nudge_variables(variables: Iterable[Any]) -> None:
    """Nudge each trainable variable in place."""
    for variable in variables:
        if variable.trainable:
            variable.assign(nudged(variable.read_value()))
