"""The wrappers through which a trial's calls reach the observer. They stay until the process ends."""

import atexit
import contextlib
import functools
import json
import logging
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tf_retracing.recorder import graph_facts
from tf_retracing.recorder.callers import file_of, is_users
from tf_retracing.recorder.captures import watch
from tf_retracing.recorder.functions import parameter_names, plain_name, unwrap
from tf_retracing.recorder.internals import find_internals, is_eager
from tf_retracing.recorder.outcomes import nudges
from tf_retracing.recorder.outcomes.call_log import CallLog
from tf_retracing.recorder.outcomes.keras_hooks import hook_keras
from tf_retracing.recorder.outcomes.noise import seed_by_call
from tf_retracing.recorder.outcomes.observer import Observer, VariableNames
from tf_retracing.recorder.outcomes.shape_probe import probe_shapes
from tf_retracing.recorder.outcomes.traced_code import TracedCode
from tf_retracing.recorder.patching import wrap_permanently
from tf_retracing.recorder.startup.trial_run import SEED
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recording.calls import LIBRARY, SETTINGS, Probed, TrialSettings, logged_as

MAX_PROBES = 3  # A function is probed once for each setting of arguments such as `training`, up to this.


def observe_calls(folder: Path) -> None:
    """Seed the imported TensorFlow, and log this process's calls in a trial's folder."""
    settings = TrialSettings(**json.loads((folder / SETTINGS).read_bytes()))
    sys.modules["tensorflow"].random.set_seed(SEED)
    # These loggers' warnings about tracing would differ between runs, even in the program's own log files.
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR or _is_own(record))
    log, names = CallLog(folder, settings.max_calls), VariableNames()
    os.register_at_fork(after_in_child=log.begin)
    atexit.register(log.end)
    observer, internals = Observer(log, names), find_internals()
    wrap_permanently(internals.function, "__call__", _watch_calls, observer, settings)
    wrap_permanently(internals.concrete_function, "_call_flat", _watch_graphs, observer, settings)
    wrap_permanently(internals.variable_maker, "__call__", _watch_variables, names)
    watch.on_return.append(TracedCode(observer).frame_ends)
    seed_by_call(observer)
    hook_keras(observer)


def _is_own(record: logging.LogRecord) -> bool:
    """Return whether a log record is the user's own message."""
    return is_users(record.pathname, "") and "triggered tf.function retracing" not in str(record.msg)


def _watch_calls(call: Callable[..., Any], observer: Observer, settings: TrialSettings) -> Callable[..., Any]:
    """Observe each outermost `tf.function` call, and run it eagerly or probe it if the trial says so."""
    names: WeakTable[str] = WeakTable()
    probed: set[tuple[object, ...]] = set()

    def probe(function: Any, name: str, args: Any, kwargs: Any) -> None:
        leaves = sys.modules["tensorflow"].nest.flatten((args, kwargs))
        flags = id(function), *(leaf for leaf in leaves if leaf is None or isinstance(leaf, bool | str))
        if flags not in probed and sum(earlier[0] == id(function) for earlier in probed) < MAX_PROBES:
            probed.add(flags)
            # If the probe fails, nothing is logged, and `fix` assumes nothing about other shapes.
            with observer.log.untimed(), contextlib.suppress(Exception):
                limits = probe_shapes(function, parameter_names(function)[0], args, kwargs)
                observer.log.add(Probed(name, limits))

    def call_and_observe(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = names.get(function) or names.put(function, _name(function))
        is_undecorated = name.rpartition(".")[2] == settings.eager
        run = function.python_function if is_undecorated else functools.partial(call, function)
        if observer.open or not is_eager():
            return run(*args, **kwargs)
        result = observer.observe(name, functools.partial(run, *args, **kwargs))
        if name == settings.probed:
            probe(function, name, args, kwargs)
        return result

    return _unconverted(call_and_observe)


def _watch_graphs(run: Callable[..., Any], observer: Observer, settings: TrialSettings) -> Callable[..., Any]:
    """Show the observer the variables of each graph that runs, and nudge the inputs in a disturbed trial."""
    randomness: WeakTable[bool] = WeakTable()

    def run_and_observe(concrete: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := observer.open) and is_eager():
            if randomness.get(concrete) is None:
                randomness.put(concrete, graph_facts.has_random_stream(concrete))
            call.is_random |= bool(randomness.get(concrete))
            if settings.is_disturbed:
                inputs = list(map(nudges.nudged, inputs))
                if call.number <= nudges.NUDGED_CALLS:
                    nudges.nudge_variables(graph_facts.used_variables(concrete, inputs))
            observer.graph_runs(call, graph_facts.used_variables(concrete, inputs))
        return run(concrete, inputs, *args, **kwargs)

    return run_and_observe


def _watch_variables(create: Callable[..., Any], names: VariableNames) -> Callable[..., Any]:
    """Name each variable as it is created."""

    def create_and_name(kind: type, *args: Any, **kwargs: Any) -> Any:
        variable = create(kind, *args, **kwargs)
        if kind.__name__ != "_UnreadVariable":  # Every assignment returns one of these.
            with contextlib.suppress(Exception):
                names.of(variable)
        return variable

    return _unconverted(create_and_name)


def _name(function: Any) -> str:
    """Return a name for a function that stays the same if an edit moves it or wraps a loaded model."""
    target = unwrap(function.python_function)[0]
    if isinstance(target, types.FunctionType):
        file = file_of(target.__code__, target.__globals__)
        if is_users(file, str(target.__globals__.get("__name__"))):
            return logged_as(plain_name(target), parameter_names(function)[0])
    return LIBRARY


def _unconverted(wrapper: Any) -> Any:
    """Mark a wrapper so that AutoGraph doesn't rewrite it when one `tf.function` calls another."""
    wrapper.autograph_info__ = None
    return wrapper
