"""Traces a function with shapes that the program never gave it, to see whether they could share a graph.

Under `reduce_retracing`, any size that differs between two calls becomes None, and so may the rank. That is
harmful if the function raises for the relaxed shape, although it would work for each exact shape.
"""

import contextlib
import io
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tf_retracing.recorder.captures import watch
from tf_retracing.recorder.patching import replaced
from tf_retracing.recorder.session import unrecorded
from tf_retracing.recording import Shape

MAX_TRACES = 40
Shapes = tuple[Shape, ...]  # One for each tensor among the arguments.


class _ShapeVariation(NamedTuple):
    """One size or rank in which a later call may differ, with the relaxed shapes and some exact ones."""

    limit: str
    relaxed: Shapes
    others: list[Shapes]


class _TooManyTracesError(Exception):
    pass


def probe_shapes(function: Any, parameters: Sequence[str], args: Any, kwargs: Any) -> tuple[str, ...]:
    """Return the assumptions under which a function can share one graph, such as "x always has rank 2"."""
    states = random.getstate(), np.random.get_state()
    probe = _ShapeProbe(function, parameters, args, kwargs)
    try:
        with unrecorded(), replaced(watch, "on_return", []), contextlib.redirect_stdout(io.StringIO()):
            return tuple(probe.limits())
    except _TooManyTracesError:
        return ("The sizes and ranks that were constant in this run are always constant",)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _ShapeProbe:
    """Traces fresh copies of a function with variations on the shapes of one call."""

    def __init__(self, function: Any, parameters: Sequence[str], args: Any, kwargs: Any) -> None:
        self._tf = tf = sys.modules["tensorflow"]
        self._function, self._call = function, (args, kwargs)
        self._leaves = tf.nest.flatten(self._call)
        labels = [
            *parameters,
            *(f"argument {number}" for number in range(len(parameters) + 1, len(args) + 1)),
        ]
        named = [*zip(labels, args, strict=False), *sorted(kwargs.items())]
        names = [name for name, value in named for _ in tf.nest.flatten(value)]
        kinds = (tf.Tensor, np.ndarray, tf.RaggedTensor, tf.SparseTensor)
        self._leaf_indices = [index for index, leaf in enumerate(self._leaves) if isinstance(leaf, kinds)]
        self._names = [names[index] for index in self._leaf_indices]
        self._specs = [_spec(self._leaves[index]) for index in self._leaf_indices]
        self._shapes: Any = tuple(tuple(spec.shape.as_list()) for spec in self._specs)
        self._traceable: dict[Shapes, bool] = {}

    def limits(self) -> list[str]:
        """Find the sizes, or else the ranks, that must stay as they are."""
        dense = [index for index, spec in enumerate(self._specs) if isinstance(spec, self._tf.TensorSpec)]
        unsized = self._with(range(len(self._specs)), lambda shape: (None,) * len(shape))
        if self._can_trace(tuple(None if index in dense else shape for index, shape in enumerate(unsized))):
            return []
        variations = [] if self._can_trace(unsized) else list(self._sizes())
        found = self._limits_of(variations)
        if variations and not found and all(self._can_trace(variation.relaxed) for variation in variations):
            return ["At most one of the sizes of its arguments varies"]
        return found or self._limits_of(list(self._ranks(dense)))

    def _limits_of(self, variations: list[_ShapeVariation]) -> list[str]:
        """Return the limit of each variation that fails when relaxed, but works for some exact shape."""
        return [
            variation.limit
            for variation in variations
            if not self._can_trace(variation.relaxed) and any(map(self._can_trace, variation.others))
        ]

    def _sizes(self) -> Iterator[_ShapeVariation]:
        """Yield a variation for each axis. Equal sizes are also changed together, since they may be tied."""
        axes = [(index, axis) for index, shape in enumerate(self._shapes) for axis, size in enumerate(shape)]
        axes = [(index, axis) for index, axis in axes if self._shapes[index][axis] is not None]
        for index, axis in axes:
            size = self._shapes[index][axis]
            alike = [(tensor, dim) for tensor, dim in axes if self._shapes[tensor][dim] == size]
            groups = [[(index, axis)], [(tensor, dim) for tensor, dim in alike if dim == axis], alike]
            others = [self._resized(group, 2 * size or 2) for group in groups]
            limit = f"{self._names[index]} always has {size} along axis {axis}"
            yield _ShapeVariation(limit, self._resized(groups[0], None), others)

    def _ranks(self, dense: list[int]) -> Iterator[_ShapeVariation]:
        """Yield a variation for the rank of each dense tensor."""
        arrays = [index for index in dense if self._shapes[index]]
        for index in dense:
            changes = (
                lambda shape: shape[1:],
                lambda shape: (2, *shape),
                lambda shape: (*shape[:1], *shape[2:]),
            )
            others = [self._with(group, change) for group in ([index], arrays) for change in changes]
            others = [shapes for shapes in others if shapes[index] != self._shapes[index]]
            limit = f"{self._names[index]} always has rank {len(self._shapes[index])}"
            yield _ShapeVariation(limit, self._with([index], lambda _: None), others)

    def _with(self, indices: Sequence[int], change: Callable[[Any], Shape]) -> Shapes:
        return tuple(change(old) if index in indices else old for index, old in enumerate(self._shapes))

    def _resized(self, axes: list[tuple[int, int]], new: int | None) -> Shapes:
        return tuple(
            tuple(new if (index, axis) in axes else size for axis, size in enumerate(shape))
            for index, shape in enumerate(self._shapes)
        )

    def _can_trace(self, shapes: Shapes) -> bool:
        if shapes not in self._traceable:
            if len(self._traceable) == MAX_TRACES:
                raise _TooManyTracesError
            leaves, self._traceable[shapes] = list(self._leaves), False
            with contextlib.suppress(Exception):
                for place, spec, shape in zip(self._leaf_indices, self._specs, shapes, strict=True):
                    leaves[place] = type(spec)(shape, *spec._serialize()[1:])
                args, kwargs = self._tf.nest.pack_sequence_as(self._call, leaves)
                fresh = self._tf.function(self._function.python_function, autograph=self._function._autograph)
                fresh.get_concrete_function(*args, **kwargs)
                self._traceable[shapes] = True
        return self._traceable[shapes]


def _spec(leaf: Any) -> Any:
    tf = sys.modules["tensorflow"]
    return tf.type_spec_from_value(tf.convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf)
