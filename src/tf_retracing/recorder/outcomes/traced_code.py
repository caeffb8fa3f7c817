"""Notes which of the user's functions ran while a graph was traced, and what their names stood for."""

import inspect
import sys
import types
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from tf_retracing.recorder.callers import GENERATED, file_of, is_users, outwards, site_at
from tf_retracing.recorder.functions import unwrap
from tf_retracing.recorder.outcomes.observer import Observer
from tf_retracing.recording.calls import Holds, Traced

_MAX_DEPTH = 3  # As in self.config.training.rate.
_MAX_ITEMS = 20
_TENSORFLOW = ("tensorflow", "keras", "tf_keras")
_ABSENT = object()


class TracedCode:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._seen: set[tuple[str, types.CodeType]] = set()

    def frame_ends(self, frame: types.FrameType) -> None:
        outermost = self._observer.open.function if self._observer.open else ""
        if (outermost, frame.f_code) in self._seen or frame.f_code.co_name.endswith(("_factory", "<module>")):
            return
        if not self._seen:  # A worker may be stopped before it can say so at its end.
            self._observer.log.note_imports()
        self._seen.add((outermost, frame.f_code))
        with self._observer.log.untimed():
            code = _before_autograph(frame)
            values = dict(_named_values(frame))
            names = {name: _holds(value) for name, value in values.items()}
            layers = [each for name, each in values.items() if names[name] is Holds.TENSORFLOW]
            layers += [
                item
                for each in values.values()
                if isinstance(each, list | tuple)
                for item in each[:_MAX_ITEMS]
            ]
            site = site_at(file_of(code, frame.f_globals), code.co_firstlineno)
            self._observer.log.add(Traced(outermost, site, names, frozenset(_keras_settings(layers))))


def _before_autograph(frame: types.FrameType) -> types.CodeType:
    if GENERATED not in frame.f_code.co_filename:
        return frame.f_code
    for outer in outwards(frame):
        converted = outer.f_locals.get("converted_f") if outer.f_code.co_name == "converted_call" else None
        if converted and converted.__code__.co_filename == frame.f_code.co_filename:
            target = outer.f_locals["target_entity"]
            return getattr(target, "__code__", None) or unwrap(target)[0].__code__
    raise LookupError("no source")


def _named_values(frame: types.FrameType) -> Iterator[tuple[str, Any]]:
    """Its variables, and those of their attributes that it names. Runs none of the user's code."""
    words = set(_words(frame.f_code))
    found = {name: frame.f_globals[name] for name in words if name in frame.f_globals} | dict(frame.f_locals)
    found.pop("ag__", None)
    for depth in range(_MAX_DEPTH + 1):
        yield from found.items()
        holders = {
            name: value
            for name, value in found.items()
            if depth < _MAX_DEPTH and _holds(value) in (Holds.USERS, Holds.OTHER, Holds.TENSORFLOW)
            if not isinstance(value, types.ModuleType) or _holds(value) is Holds.USERS
        }
        found = {
            f"{name}.{word}": attribute
            for name, holder in holders.items()
            for word in words
            if (attribute := inspect.getattr_static(holder, word, _ABSENT)) is not _ABSENT
            if not inspect.isdatadescriptor(attribute) and not inspect.ismethoddescriptor(attribute)
        }


def _words(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _words(constant)


def _holds(value: Any) -> Holds:
    kind, tf = type(value), sys.modules["tensorflow"]
    if issubclass(kind, int | float) and kind is not bool:
        return Holds.NUMBER
    if value is None or issubclass(kind, bool | str | bytes | tuple | frozenset | range | np.generic):
        return Holds.CONSTANT
    if issubclass(kind, np.ndarray):
        return Holds.ARRAY
    if issubclass(kind, list | dict | set | deque) or kind.__name__ == "_DictWrapper":
        return Holds.CONTAINER
    if issubclass(kind, tf.Tensor | tf.Variable | tf.RaggedTensor) or kind.__name__ == "Variable":
        return Holds.FLOATS if "float" in str(value.dtype) else Holds.TENSOR
    if any(_package(base.__module__) in _TENSORFLOW for base in kind.__mro__):
        return Holds.USERS if _is_users_function(value) else Holds.TENSORFLOW
    is_definition = issubclass(kind, types.FunctionType | types.MethodType | type)
    module = (
        value.__name__
        if issubclass(kind, types.ModuleType)
        else (value if is_definition else kind).__module__
    )
    if _package(module) in _TENSORFLOW:
        return Holds.TENSORFLOW
    file = getattr(sys.modules.get(module), "__file__", None)
    return Holds.USERS if file and is_users(file, module) else Holds.OTHER


def _is_users_function(value: Any) -> bool:
    """Whether it is a `tf.function` around one."""
    is_wrapper = type(value).__name__ == "Function"
    return is_wrapper and _holds(unwrap(value.python_function)[0]) is Holds.USERS


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _keras_settings(objects: list[Any]) -> Iterator[str]:
    """A graph follows those that are variables, such as an optimizer's learning rate."""
    for each in objects:
        if any(_package(base.__module__) in ("keras", "tf_keras") for base in type(each).__mro__):
            parts = each._flatten_layers() if hasattr(each, "_flatten_layers") else [each]
            for name, value in (item for part in parts for item in getattr(part, "__dict__", {}).items()):
                if not _holds(value).is_tensor:
                    yield name.lstrip("_")
