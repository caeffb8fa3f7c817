"""Works out which of the user's lines asked for a `tf.function`, and what the wrapped function holds.

It goes by code and source alone. Reading a frame's `f_locals` would change what `locals()` gave the program.
"""

import contextlib
import functools
import inspect
import linecache
import re
import sys
import types
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tf_retracing.recorder.arguments import show
from tf_retracing.recorder.callers import outwards, users_site
from tf_retracing.recorder.weak_table import Serials
from tf_retracing.recording import Held, Kind, Site

# What follows a wrapper's name in `wrap(f)` and in `wrap(option=1)(f)`.
_FIRST_ARGUMENT = r"\((?:(?:\s*(?!func=)\w+=.*)?\)\()?\s*(?:func=)?(\w+)\s*[,)]"
_MAX_ITEMS = 200
_LITERALS = (bool, int, float, complex, str, bytes, type(None))


class Step(NamedTuple):
    """A function that was running as a `tf.function` was made."""

    code: CodeType
    site: Site | None  # None in a library.
    is_in_loop: bool
    passes_on: str | None  # The parameter in which it was handed the function to wrap.


def steps_to(wrapped: Any, caller: FrameType) -> list[Step]:
    """From the function that called `tf.function` outwards, as far as the first that isn't a mere helper."""
    steps: list[Step] = []
    for frame in outwards(caller):
        if not str(frame.f_globals.get("__name__")).startswith("tensorflow."):
            code = frame.f_code
            passes_on = _forwarded_by(wrapped, code) if not steps else None
            passes_on = passes_on or _parameter_given_to(
                frame, steps[-1].code.co_name if steps else "function"
            )
            steps.append(Step(code, users_site(frame), _is_in_loop(code, frame.f_lineno), passes_on))
            if not passes_on or steps[-1].is_in_loop:
                break
    return steps


def asking_step(steps: Sequence[Step], tracing: FrameType) -> Step:
    """A helper has returned by the time of the first trace. One that is still running uses what it made."""
    running = {frame.f_code for frame in outwards(tracing)}
    return next((step for step in steps if step.code in running), steps[-1])


def held_by(target: Any, owner: Any, asking: Step, objects: Serials) -> tuple[Held, ...]:
    """`target` is the code under a `tf.function`, and `owner` the object that it is bound to."""
    found = {} if owner is None else {"self": owner}
    if isinstance(target, types.FunctionType):
        found |= dict(_closure(target))
    else:
        found[type(target).__name__] = target
    handed: set[str] = set()
    if not asking.is_in_loop:
        handed = set(_parameters(asking.code)) if _defines(asking.code, target) else set()
        if asking.passes_on and asking.passes_on not in found:
            found = {asking.passes_on: target if owner is None else types.MethodType(target, owner)}
            handed = set(found)
    return tuple(
        Held(
            name,
            _kind(value),
            show(value).strip("<>"),
            _identity(value, objects),
            asking.code.co_name if name in handed else None,
        )
        for name, value in found.items()
    )


def _parameters(code: CodeType) -> list[str]:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [name for name in names if name not in ("self", "cls")]


def _defines(code: CodeType, target: Any) -> bool:
    return any(constant is getattr(target, "__code__", code) for constant in code.co_consts)


def _forwarded_by(wrapped: Any, code: CodeType) -> str | None:
    """As a decorator's inner function does, which takes nothing but `*args`."""
    if _defines(code, wrapped) and (inner := wrapped.__code__).co_flags & inspect.CO_VARARGS:
        return next(
            (name for name in _parameters(code) if name in inner.co_freevars and not inner.co_argcount), None
        )
    return None


def _parameter_given_to(frame: FrameType, wrapper: str) -> str | None:
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    if line.rstrip().endswith("("):
        line += linecache.getline(frame.f_code.co_filename, frame.f_lineno + 1).rstrip() + ")"
    return next(
        (
            name
            for name in re.findall(re.escape(wrapper) + _FIRST_ARGUMENT, line)
            if name in _parameters(frame.f_code)
        ),
        None,
    )


@functools.lru_cache(maxsize=256)
def _is_in_loop(code: CodeType, line: int) -> bool:
    """By indentation. In bytecode, a handler's way back looks like a loop."""
    depth = sys.maxsize
    for text in reversed(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : line]):
        words = text.lstrip()
        if words and not words.startswith(("#", ")")) and (indent := len(text) - len(words)) < depth:
            if re.search(r"^while\b|\bfor\b.* in\b", words.partition("#")[0]):
                return True
            depth = indent
    return code.co_name.endswith(("comp>", "<genexpr>"))


def _closure(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It isn't assigned yet.
            yield name, cell.cell_contents


def _items(value: Any) -> list[Any] | None:
    if type(value) is dict:
        return list(value.values())[:_MAX_ITEMS]
    return list(value[:_MAX_ITEMS]) if type(value) in (list, tuple) else None


def _kind(value: Any) -> Kind:
    """VALUE for whatever could be passed as tensors."""
    numpy, tf = sys.modules["numpy"], sys.modules["tensorflow"]
    plain = (*_LITERALS, numpy.ndarray, numpy.generic, tf.Tensor, tf.RaggedTensor, tf.SparseTensor)
    items = _items(value)
    is_plain = all(issubclass(type(each), plain) for each in ([value] if items is None else items))
    return Kind.VALUE if is_plain else Kind.OBJECT


def _identity(value: Any, objects: Serials, *, is_item: bool = False) -> int:
    """Equal where a graph that was traced with the one would serve the other."""
    if type(value) in _LITERALS or issubclass(type(value), sys.modules["numpy"].generic):
        return hash(value)
    if type(value) is types.MethodType:
        return hash((_identity(value.__func__, objects), _identity(value.__self__, objects, is_item=True)))
    if not is_item and (items := _items(value)) is not None:
        return hash(tuple(_identity(item, objects, is_item=True) for item in items))
    try:
        return objects.of(value)
    except TypeError:  # It takes no weak reference, so nothing is known to have changed.
        return 0
