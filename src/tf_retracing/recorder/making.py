"""Works out which of the user's lines asked for a `tf.function`, and what the wrapped function holds.

This module reads only code objects and source text. Reading a frame's `f_locals` would change a dict that
`locals()` had given to the program.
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
from tf_retracing.recorder.weak_table import SerialNumbers
from tf_retracing.recording import Held, Kind, Site

# This matches what follows a wrapper's name in `wrap(f)` and `wrap(option=1)(f)`, and captures `f`.
_FIRST_ARGUMENT = r"\((?:(?:\s*(?!func=)\w+=.*)?\)\()?\s*(?:func=)?(\w+)\s*[,)]"
_MAX_ITEMS = 200
_LITERALS = (bool, int, float, complex, str, bytes, type(None))


class WrappingCall(NamedTuple):
    """A call that was on the stack when a `tf.function` was made."""

    code: CodeType
    site: Site | None  # None for a library's code.
    is_in_loop: bool
    function_parameter: str | None  # The parameter that held the function to wrap, if there is one.


def wrapping_calls(wrapped: Any, caller: FrameType) -> list[WrappingCall]:
    """Return the caller of `tf.function` and its own callers, up to the first that isn't just a helper.

    A helper receives the function to wrap as a parameter, and passes it on outside any loop.
    """
    calls: list[WrappingCall] = []
    for frame in outwards(caller):
        if not str(frame.f_globals.get("__name__")).startswith("tensorflow."):
            code = frame.f_code
            if calls:
                parameter = _parameter_given_to(frame, calls[-1].code.co_name)
            else:
                parameter = _forwarded_by(wrapped, code) or _parameter_given_to(frame, "function")
            calls.append(WrappingCall(code, users_site(frame), _is_in_loop(code, frame.f_lineno), parameter))
            if not parameter or calls[-1].is_in_loop:
                break
    return calls


def requesting_call(calls: Sequence[WrappingCall], tracing: FrameType) -> WrappingCall:
    """Return the call that asked for a `tf.function`: the innermost one still running at its first trace.

    A helper has returned by then. If every call has returned, the outermost is chosen.
    """
    running = {frame.f_code for frame in outwards(tracing)}
    return next((call for call in calls if call.code in running), calls[-1])


def held_by(target: Any, owner: Any, requester: WrappingCall, objects: SerialNumbers) -> tuple[Held, ...]:
    """Describe the values that a wrapped function closes over or is bound to.

    `target` is the callable under a `tf.function`, and `owner` is the object that it is bound to.
    """
    found = {} if owner is None else {"self": owner}
    if isinstance(target, types.FunctionType):
        found |= dict(_closure(target))
    else:
        found[type(target).__name__] = target
    handed: set[str] = set()
    if not requester.is_in_loop:
        handed = set(_parameters(requester.code)) if _defines(requester.code, target) else set()
        if (parameter := requester.function_parameter) and parameter not in found:
            found = {parameter: target if owner is None else types.MethodType(target, owner)}
            handed = set(found)
    return tuple(
        Held(
            name,
            _kind(value),
            show(value).strip("<>"),
            _identity(value, objects),
            requester.code.co_name if name in handed else None,
        )
        for name, value in found.items()
    )


def _parameters(code: CodeType) -> list[str]:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [name for name in names if name not in ("self", "cls")]


def _defines(code: CodeType, target: Any) -> bool:
    """Return whether the function `target` is defined directly inside `code`."""
    return any(constant is getattr(target, "__code__", code) for constant in code.co_consts)


def _forwarded_by(wrapped: Any, code: CodeType) -> str | None:
    """Return the parameter of a decorator that its inner function, which takes only `*args`, forwards to."""
    if _defines(code, wrapped) and (inner := wrapped.__code__).co_flags & inspect.CO_VARARGS:
        names = (name for name in _parameters(code) if name in inner.co_freevars and not inner.co_argcount)
        return next(names, None)
    return None


def _parameter_given_to(frame: FrameType, wrapper: str) -> str | None:
    """Return the parameter that a frame's current line passes to the function named `wrapper`."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    if line.rstrip().endswith("("):
        line += linecache.getline(frame.f_code.co_filename, frame.f_lineno + 1).rstrip() + ")"
    names = re.findall(re.escape(wrapper) + _FIRST_ARGUMENT, line)
    return next((name for name in names if name in _parameters(frame.f_code)), None)


@functools.lru_cache(maxsize=256)
def _is_in_loop(code: CodeType, line: int) -> bool:
    """Return whether a line is inside a loop, judging by indentation.

    Bytecode would mislead, since the jump back from an exception handler looks like a loop.
    """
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
        with contextlib.suppress(ValueError):  # The variable isn't assigned yet.
            yield name, cell.cell_contents


def _items(value: Any) -> list[Any] | None:
    if type(value) is dict:
        return list(value.values())[:_MAX_ITEMS]
    return list(value[:_MAX_ITEMS]) if type(value) in (list, tuple) else None


def _kind(value: Any) -> Kind:
    """Return VALUE for anything that could be passed as tensors, and OBJECT otherwise."""
    numpy, tf = sys.modules["numpy"], sys.modules["tensorflow"]
    plain = (*_LITERALS, numpy.ndarray, numpy.generic, tf.Tensor, tf.RaggedTensor, tf.SparseTensor)
    items = _items(value)
    is_plain = all(issubclass(type(item), plain) for item in ([value] if items is None else items))
    return Kind.VALUE if is_plain else Kind.OBJECT


def _identity(value: Any, objects: SerialNumbers, *, is_item: bool = False) -> int:
    """Return a number that is equal for two values if a graph traced with one would serve the other."""
    if type(value) in _LITERALS or issubclass(type(value), sys.modules["numpy"].generic):
        return hash(value)
    if type(value) is types.MethodType:
        return hash((_identity(value.__func__, objects), _identity(value.__self__, objects, is_item=True)))
    if not is_item and (items := _items(value)) is not None:
        return hash(tuple(_identity(item, objects, is_item=True) for item in items))
    try:
        return objects.of(value)
    except TypeError:  # The value takes no weak reference, so it can't be tracked and counts as unchanged.
        return 0
