"""Pauses the search for stale captures during work that runs none of the user's code.

The search follows the running code with `sys.settrace`, which halves the speed of Python. Most of a trace is
TensorFlow's own work, which can run unfollowed.
"""

import sys
from collections.abc import Callable
from types import MethodType
from typing import Any

from tf_retracing.recorder.captures import ReadWatch
from tf_retracing.recorder.internals import Internals
from tf_retracing.recorder.patching import Wrapper


def pausing_wrappers(internals: Internals) -> list[Wrapper]:
    """Return the wrappers that pause the search, for the functions that this TensorFlow has."""
    wrappers: list[Wrapper] = [(internals.autograph, "_convert_actual", _unfollowed)]
    if sys.version_info < (3, 12):  # Later Pythons take too long to switch a trace function off and on.
        wrappers += [(holder, name, _unfollowed) for holder, name in internals.leaf_functions]
        wrappers += [
            (internals.registry, "lookup", _unfollowed_gradients),
            (internals.autograph, "_call_unconverted", _unfollowed_repeats),
        ]
    return [wrapper for wrapper in wrappers if hasattr(wrapper[0], wrapper[1])]


def _unfollowed(function: Callable[..., Any], _: object = None) -> Callable[..., Any]:
    """Wrap a function so that the search is paused while it runs."""

    def run_unfollowed(*args: Any, **kwargs: Any) -> Any:
        tracer = sys.gettrace()
        if type(getattr(tracer, "__self__", None)) is not ReadWatch:
            return function(*args, **kwargs)
        sys.settrace(None)
        try:
            return function(*args, **kwargs)
        finally:
            sys.settrace(tracer)

    return run_unfollowed


def _unfollowed_gradients(look_up: Callable[..., Any], _: object) -> Callable[..., Any]:
    """Wrap the look-up of gradient functions, so that the search is paused while TensorFlow's own run.

    A custom gradient is still followed.
    """

    def look_up_unfollowed(registry: Any, name: Any) -> Any:
        found = look_up(registry, name)
        if sys.gettrace() is None:
            return found
        module = str(getattr(found, "__module__", ""))
        is_built_in = module.startswith("tensorflow.python.ops.") and module.endswith("_grad")
        return _unfollowed(found) if is_built_in else found

    return look_up_unfollowed


def _unfollowed_repeats(call: Callable[..., Any], _: object) -> Callable[..., Any]:
    """Wrap AutoGraph's calls into libraries, so that the search can be paused in a call that a loop repeats.

    The pauses begin once that call has read no new value several times in a row.
    """

    def call_unless_known(function: Any, *args: Any, **kwargs: Any) -> Any:
        watch = getattr(sys.gettrace(), "__self__", None)
        caller = sys._getframe(1).f_back  # This is the converted code, one frame beyond converted_call.
        if type(watch) is not ReadWatch or caller is None:
            return call(function, *args, **kwargs)
        targets = (function.__self__, function.__func__) if type(function) is MethodType else (function,)
        with watch.repeated_call((caller.f_code, *targets), caller.f_lasti):
            return call(function, *args, **kwargs)

    return call_unless_known
