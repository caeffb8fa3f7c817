"""The wrappers through which a trial run's calls reach the observer. They stay until the process ends."""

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
from tf_retracing.recorder.hooks import wrap_for_good
from tf_retracing.recorder.internals import find_internals, is_eager
from tf_retracing.recorder.outcomes import nudges
from tf_retracing.recorder.outcomes.call_log import CallLog
from tf_retracing.recorder.outcomes.keras_hooks import hook_keras
from tf_retracing.recorder.outcomes.noise import seed_by_call
from tf_retracing.recorder.outcomes.observer import Observer, VariableNames
from tf_retracing.recorder.outcomes.shape_probe import probe_shapes
from tf_retracing.recorder.outcomes.traced_code import TracedCode
from tf_retracing.recorder.startup.trial_run import SEED
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recording.calls import LIBRARY, SETTINGS, Probed, TrialSettings, logged_as

MAX_PROBES = 3  # One for each setting of a function's other arguments, such as `training`.


def observe_calls(folder: Path) -> None:
    """Call this once TensorFlow is imported."""
    settings = TrialSettings(**json.loads((folder / SETTINGS).read_bytes()))
    sys.modules["tensorflow"].random.set_seed(SEED)
    # Their warnings about tracing would differ between runs, in the program's own logs too.
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR or _is_own(record))
    log, names = CallLog(folder, settings.max_calls), VariableNames()
    os.register_at_fork(after_in_child=log.begin)
    atexit.register(log.end)
    observer, internals = Observer(log, names), find_internals()
    wrap_for_good(internals.function, "__call__", _watch_calls, observer, settings)
    wrap_for_good(internals.concrete_function, "_call_flat", _watch_graphs, observer, settings)
    wrap_for_good(internals.variable_maker, "__call__", _watch_variables, names)
    watch.on_return.append(TracedCode(observer).frame_ends)
    seed_by_call(observer)
    hook_keras(observer)


def _is_own(record: logging.LogRecord) -> bool:
    return is_users(record.pathname, "") and "triggered tf.function retracing" not in str(record.msg)


def _watch_calls(call: Callable[..., Any], observer: Observer, settings: TrialSettings) -> Callable[..., Any]:
    names: WeakTable[str] = WeakTable()
    probed: set[tuple[object, ...]] = set()

    def probe(function: Any, name: str, args: Any, kwargs: Any) -> None:
        leaves = sys.modules["tensorflow"].nest.flatten((args, kwargs))
        flags = id(function), *(each for each in leaves if each is None or isinstance(each, bool | str))
        if flags not in probed and sum(each[0] == id(function) for each in probed) < MAX_PROBES:
            probed.add(flags)
            with observer.log.untimed(), contextlib.suppress(Exception):  # With no entry, nothing is trusted.
                observer.log.add(
                    Probed(name, probe_shapes(function, parameter_names(function)[0], args, kwargs))
                )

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
    def create_and_name(kind: type, *args: Any, **kwargs: Any) -> Any:
        variable = create(kind, *args, **kwargs)
        if kind.__name__ != "_UnreadVariable":  # What each assignment returns.
            with contextlib.suppress(Exception):
                names.of(variable)
        return variable

    return _unconverted(create_and_name)


def _name(function: Any) -> str:
    """The same after an edit has moved the function, or has wrapped a loaded model."""
    target = unwrap(function.python_function)[0]
    if isinstance(target, types.FunctionType):
        file = file_of(target.__code__, target.__globals__)
        if is_users(file, str(target.__globals__.get("__name__"))):
            return logged_as(plain_name(target), parameter_names(function)[0])
    return LIBRARY


def _unconverted(wrapper: Any) -> Any:
    """AutoGraph would otherwise rewrite the wrapper where one `tf.function` calls another."""
    wrapper.autograph_info__ = None
    return wrapper
