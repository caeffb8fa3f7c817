"""Puts wrappers around TensorFlow's functions, and takes them off again."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from tf_retracing.recorder.internals import Internals

# A Wrapper is a module or class, the name of one of its functions, and `wrap(original, context)`, which
# returns that function's replacement.
Wrapper = tuple[object, str, Callable[..., Callable[..., Any]]]


@contextlib.contextmanager
def replaced(holder: object, name: str, replacement: object) -> Iterator[None]:
    """Replace an attribute for the length of a block."""
    original = getattr(holder, name)
    setattr(holder, name, replacement)
    try:
        yield
    finally:
        setattr(holder, name, original)


@contextlib.contextmanager
def wrapped(internals: Internals, wrappers: Iterable[Wrapper], context: object) -> Iterator[None]:
    """Wrap functions for the length of a block, and keep the wrappers out of the program's error messages."""
    with contextlib.ExitStack() as stack:
        for holder, name, wrap in wrappers:
            original = getattr(holder, name)
            stack.enter_context(replaced(holder, name, functools.wraps(original)(wrap(original, context))))
        if hidden := getattr(internals.traceback_utils, "_EXCLUDED_PATHS", None):
            paths = (*hidden, str(Path(__file__).parent))
            stack.enter_context(replaced(internals.traceback_utils, "_EXCLUDED_PATHS", paths))
        yield


def wrap_permanently(
    holder: object, name: str, wrap: Callable[..., Callable[..., Any]], *context: Any
) -> None:
    """Replace a function with `wrap(original, *context)` until the process ends."""
    original = getattr(holder, name)
    setattr(holder, name, functools.wraps(original)(wrap(original, *context)))


def tensorflow_caller() -> FrameType:
    """Return the innermost frame outside the recorder, which is the one that called the running hooks."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame
