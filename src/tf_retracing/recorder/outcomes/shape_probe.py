"""Traces a function with shapes that the program never gave it, to see whether they could share a graph.

Under `reduce_retracing`, any size that differs between two calls becomes None, and so may the rank. That does
harm if the function then raises, or its Python reads that None, although the other shape alone would work.
"""

import contextlib
import functools
import io
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tf_retracing.recorder.callers import GENERATED, outwards, site_at, users_site
from tf_retracing.recorder.captures import watch
from tf_retracing.recorder.hooks import replaced
from tf_retracing.recorder.session import unrecorded
from tf_retracing.recording import Shape, Site
from tf_retracing.recording.calls import ShapeLimit

MAX_TRACES = 40
_TRUSTED = ("tensorflow", "keras", "tf_keras", "tf_retracing", "numpy")  # They are written for unknown sizes.
Shapes = tuple[Shape, ...]  # One for each tensor among the arguments.


class _Aspect(NamedTuple):
    """One respect in which a later call may differ."""

    subject: str
    relaxed: Shapes
    others: list[Shapes]


class _TooManyTracesError(Exception):
    pass


def probe_shapes(function: Any, parameters: Sequence[str], args: Any, kwargs: Any) -> tuple[ShapeLimit, ...]:
    states = random.getstate(), np.random.get_state()
    probe = _Probe(function, parameters, args, kwargs)
    try:
        with unrecorded(), replaced(watch, "on_return", []), contextlib.redirect_stdout(io.StringIO()):
            return tuple(probe.limits())
    except _TooManyTracesError:
        return (ShapeLimit("the sizes and ranks that didn't vary in this run never do"),)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Probe:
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
        self._places = [index for index, leaf in enumerate(self._leaves) if isinstance(leaf, kinds)]
        self._names = [names[index] for index in self._places]
        self._specs = [_spec(self._leaves[index]) for index in self._places]
        self._shapes: Any = tuple(tuple(spec.shape.as_list()) for spec in self._specs)
        self._outcomes: dict[Shapes, tuple[Site, ...] | None] = {}

    def limits(self) -> Iterator[ShapeLimit]:
        dense = [index for index, spec in enumerate(self._specs) if isinstance(spec, self._tf.TensorSpec)]
        unsized = self._with(range(len(self._specs)), lambda shape: (None,) * len(shape))
        if self._trace(tuple(None if index in dense else each for index, each in enumerate(unsized))) == ():
            return
        aspects = [] if self._trace(unsized) == () else list(self._sizes())
        found = list(self._limits_of(aspects))
        if aspects and not found and all(self._trace(aspect.relaxed) == () for aspect in aspects):
            found.append(ShapeLimit("no two of its sizes vary", self._trace(unsized) or ()))
        yield from found or self._limits_of(list(self._ranks(dense)))

    def _limits_of(self, aspects: list[_Aspect]) -> Iterator[ShapeLimit]:
        for aspect in aspects:
            reads = self._trace(aspect.relaxed)
            if reads != () and any(self._trace(other) is not None for other in aspect.others):
                yield ShapeLimit(aspect.subject, reads or ())

    def _sizes(self) -> Iterator[_Aspect]:
        """Each axis alone, and those of one size together, since they may have to match."""
        axes = [(index, axis) for index, shape in enumerate(self._shapes) for axis, size in enumerate(shape)]
        axes = [(index, axis) for index, axis in axes if self._shapes[index][axis] is not None]
        for index, axis in axes:
            size = self._shapes[index][axis]
            alike = [(one, other) for one, other in axes if self._shapes[one][other] == size]
            groups = [[(index, axis)], [each for each in alike if each[1] == axis], alike]
            others = [self._resized(group, 2 * size or 2) for group in groups]
            subject = f"{self._names[index]} always has {size} along axis {axis}"
            yield _Aspect(subject, self._resized(groups[0], None), others)

    def _ranks(self, dense: list[int]) -> Iterator[_Aspect]:
        arrays = [index for index in dense if self._shapes[index]]
        for index in dense:
            changes = (
                lambda shape: shape[1:],
                lambda shape: (2, *shape),
                lambda shape: (*shape[:1], *shape[2:]),
            )
            others = [self._with(group, change) for group in ([index], arrays) for change in changes]
            others = [each for each in others if each[index] != self._shapes[index]]
            subject = f"{self._names[index]} always has rank {len(self._shapes[index])}"
            yield _Aspect(subject, self._with([index], lambda _: None), others)

    def _with(self, indices: Sequence[int], change: Callable[[Any], Shape]) -> Shapes:
        return tuple(change(each) if index in indices else each for index, each in enumerate(self._shapes))

    def _resized(self, axes: list[tuple[int, int]], new: int | None) -> Shapes:
        return tuple(
            tuple(new if (index, axis) in axes else size for axis, size in enumerate(shape))
            for index, shape in enumerate(self._shapes)
        )

    def _trace(self, shapes: Shapes) -> tuple[Site, ...] | None:
        """The lines that read an unknown size, or None if tracing raised before any did."""
        if shapes not in self._outcomes:
            if len(self._outcomes) == MAX_TRACES:
                raise _TooManyTracesError
            leaves, reads = list(self._leaves), set[Site]()
            try:
                for place, spec, shape in zip(self._places, self._specs, shapes, strict=True):
                    leaves[place] = type(spec)(shape, *spec._serialize()[1:])
                args, kwargs = self._tf.nest.pack_sequence_as(self._call, leaves)
                fresh = self._tf.function(self._function.python_function, autograph=self._function._autograph)
                with _noting_unknown_sizes(reads):
                    fresh.get_concrete_function(*args, **kwargs)
                self._outcomes[shapes] = tuple(sorted(reads))
            except Exception:
                is_concrete = all(new is not None and None not in new for new in shapes)
                self._outcomes[shapes] = tuple(sorted(reads)) if reads and not is_concrete else None
        return self._outcomes[shapes]


def _spec(leaf: Any) -> Any:
    tf = sys.modules["tensorflow"]
    return tf.type_spec_from_value(tf.convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf)


@contextlib.contextmanager
def _noting_unknown_sizes(reads: set[Site]) -> Iterator[None]:
    shape_type = sys.modules["tensorflow"].TensorShape

    def watched(method: Callable[..., Any], is_unknown: Callable[[Any, Any], bool]) -> Callable[..., Any]:
        @functools.wraps(method)
        def read(shape: Any, *args: Any) -> Any:
            result = method(shape, *args)
            if is_unknown(shape._dims, result) and (site := _reader(sys._getframe(1))):
                reads.add(site)
            return result

        read.autograph_info__ = None  # type: ignore[attr-defined]
        return read

    def is_partial(sizes: Any, _: Any) -> bool:
        return sizes is None or None in sizes

    with contextlib.ExitStack() as stack:
        wholes = ("__iter__", "as_list", "__eq__", "num_elements", "is_fully_defined", "is_compatible_with")
        for name in wholes:
            stack.enter_context(replaced(shape_type, name, watched(getattr(shape_type, name), is_partial)))
        item = watched(shape_type.__getitem__, lambda _, size: size is None)
        stack.enter_context(replaced(shape_type, "__getitem__", item))
        for name in ("rank", "ndims", "dims"):
            test = is_partial if name == "dims" else lambda sizes, _: sizes is None
            stack.enter_context(
                replaced(shape_type, name, property(watched(getattr(shape_type, name).fget, test)))
            )
        yield


def _reader(start: FrameType) -> Site | None:
    """The line that asked, unless it is TensorFlow's or Keras's."""
    for frame in outwards(start):
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "_tf_tensor_len":  # AutoGraph's len() reads the size when the graph runs.
            return None
        if module.startswith("tensorflow.python.autograph") and GENERATED not in frame.f_code.co_filename:
            if frame.f_code.co_name in ("converted_call", "_call_unconverted", "eq", "not_eq", "_py_equal"):
                continue
            return None
        if module.partition(".")[0] in _TRUSTED:
            return None
        return users_site(frame) or site_at(frame.f_code.co_filename, frame.f_lineno)
    return None
