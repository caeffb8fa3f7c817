"""Finds the settings that one of Keras's own methods reads, such as a Dropout layer's rate.

Following Keras instruction by instruction would slow every trace, so a method is assumed to read every
setting that its code names.
"""

import contextlib
import inspect
from collections.abc import Iterator
from operator import itemgetter
from types import FrameType

from tf_retracing.recorder.callers import KERAS_MODULES, outwards
from tf_retracing.recorder.captures.reads import KerasSetting, route_from
from tf_retracing.recorder.weak_table import WeakTable

# A name changes no result. Each compiled model is meant to keep the `trainable` that it had, as in a GAN.
_NOT_SETTINGS = {"self", "name", "trainable"}
_SETS_UP = ("__init__", "build", "get_config")
_names: WeakTable[frozenset[str]] = WeakTable()  # The names of each class's settings.


def settings_read(frame: FrameType) -> Iterator[tuple[object, str]]:
    """Yield the owner and attribute of each setting that a newly entered Keras frame may read."""
    code = frame.f_code
    if code.co_name in _SETS_UP or "self" not in code.co_varnames[:1] + code.co_freevars:
        return
    owner = frame.f_locals.get("self")
    for attribute, value in _named(owner, code.co_names):
        # The second pair covers a setting of a setting, such as `self.cell.dropout`.
        for holder, named in ((owner, [(attribute, value)]), (value, _named(value, code.co_names))):
            for name, setting in named:
                # In inference, a layer may look at its rate or its range and then make no use of it.
                if not (_is_amount(setting) and _is_inference(frame)):
                    yield holder, name


def setting_of(owner: object, attribute: str) -> KerasSetting:
    """Read a setting now, and keep the route to it."""
    name = attribute.lstrip("_")
    route = route_from(owner).then(vars, "setting").then(itemgetter(attribute), name)
    return KerasSetting(f"{type(owner).__name__}.{name}", route, None, vars(owner)[attribute])


def setting_key(owner: object, attribute: str) -> tuple[object, ...]:
    """Return the key of a setting's route. The property `clipnorm` sets `_clipnorm`, so they share a key."""
    return id(owner), "setting", attribute.lstrip("_")


def is_keras(frame: FrameType) -> bool:
    """Return whether a frame runs Keras's own code."""
    return str(frame.f_globals.get("__name__")).startswith(KERAS_MODULES)


def keras_classes(kind: type) -> list[type]:
    """Return the classes that Keras defines among a class and its bases, nearest first."""
    return [base for base in kind.__mro__ if str(base.__module__).startswith(KERAS_MODULES)]


def _named(owner: object, words: tuple[str, ...]) -> list[tuple[str, object]]:
    """Return the name and value of each of an object's settings that is among `words`."""
    names = _names.get(type(owner))
    if names is None:
        names = _names.put(type(owner), _setting_names(type(owner)))
    return [(name, vars(owner)[name]) for name in names.intersection(words) if name in vars(owner)]


def _setting_names(kind: type) -> frozenset[str]:
    """Return the parameters of a class's Keras constructors. Other attributes are only bookkeeping."""
    bases = keras_classes(kind)
    if not any("get_config" in vars(base) for base in bases):
        return frozenset()
    names = {"optimizer"}  # A model gets this one from compile().
    for base in bases:
        with contextlib.suppress(KeyError, ValueError):
            names.update(inspect.signature(vars(base)["__init__"]).parameters)
    return frozenset(prefix + name for name in names - _NOT_SETTINGS for prefix in ("", "_"))


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float | tuple | list) and not isinstance(value, bool)


def _is_inference(frame: FrameType) -> bool:
    """Return whether the innermost layer that is being called was told that it isn't training."""
    for caller in outwards(frame):
        if caller.f_code.co_name == "__call__" or not is_keras(caller):
            break
        if "training" in caller.f_locals:
            training = caller.f_locals["training"]
            return training is None or (isinstance(training, int) and not training)
    return False
