"""The wrappers through which a trial run's calls reach the observer. They stay until the process ends."""

import atexit
import functools
import json
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tf_retracing.recorder import graph_facts
from tf_retracing.recorder.callers import file_of, is_users
from tf_retracing.recorder.functions import plain_name, unwrap
from tf_retracing.recorder.internals import find_internals, is_eager
from tf_retracing.recorder.outcomes.observer import CallLog, Observer
from tf_retracing.recorder.startup.trial_run import SEED
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recording.calls import LIBRARY, SETTINGS

_MODEL_MODULES = (
    "keras.src.models.model",
    "keras.src.engine.training",
    "keras.engine.training",
    "tf_keras.src.engine.training",
)
# Both forms are logged under one name, since an edit turns one into the other.
_KERAS_METHODS = {
    "predict": "predict",
    "predict_on_batch": "predict",
    "evaluate": "evaluate",
    "test_on_batch": "evaluate",
}


def observe_calls(folder: Path) -> None:
    """Call this once TensorFlow is imported."""
    settings = json.loads((folder / SETTINGS).read_bytes())
    sys.modules["tensorflow"].random.set_seed(SEED)
    log = CallLog(folder, settings["max_calls"])
    os.register_at_fork(after_in_child=log.begin)
    atexit.register(log.end)
    observer, internals = Observer(log), find_internals()
    _wrap(internals.function, "__call__", _watch_calls, observer, settings["eager"])
    _wrap(internals.concrete_function, "_call_flat", _watch_graphs, observer)
    keras = _KerasHooks(observer)
    keras.install()
    sys.meta_path.insert(0, keras)


def _wrap(holder: object, name: str, wrap: Callable[..., Callable[..., Any]], *context: Any) -> None:
    original = getattr(holder, name)
    setattr(holder, name, functools.wraps(original)(wrap(original, *context)))


def _watch_calls(call: Callable[..., Any], observer: Observer, eager: str | None) -> Callable[..., Any]:
    names: WeakTable[str] = WeakTable()

    def call_and_observe(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = names.get(function) or names.put(function, _name(function))
        is_undecorated = name.rpartition(".")[2] == eager
        run = function.python_function if is_undecorated else functools.partial(call, function)
        if observer.open is None and is_eager():
            return observer.observe(name, functools.partial(run, *args, **kwargs))
        if observer.open and is_eager():
            observer.open.batches += 1
        return run(*args, **kwargs)

    return _unconverted(call_and_observe)


def _watch_graphs(run: Callable[..., Any], observer: Observer) -> Callable[..., Any]:
    randomness: WeakTable[bool] = WeakTable()

    def run_and_observe(concrete: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := observer.open) and is_eager():
            if randomness.get(concrete) is None:
                randomness.put(concrete, graph_facts.has_random_stream(concrete))
            call.is_random |= bool(randomness.get(concrete))
            observer.graph_runs(call, graph_facts.used_variables(concrete, inputs))
        return run(concrete, inputs, *args, **kwargs)

    return run_and_observe


class _KerasHooks:
    """Keras may not be imported yet, or be halfway through, so each later import is a chance to hook it."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self._waiting = observer, set(_MODEL_MODULES)

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        self.install()

    def install(self) -> None:
        for module in list(self._waiting):
            if model := getattr(sys.modules.get(module), "Model", None):
                self._waiting.discard(module)
                for method, logged_as in _KERAS_METHODS.items():
                    _wrap(model, method, _watch_keras, self._observer, logged_as)


def _watch_keras(method: Callable[..., Any], observer: Observer, name: str) -> Callable[..., Any]:
    def call_and_observe(*args: Any, **kwargs: Any) -> Any:
        if observer.open:
            return method(*args, **kwargs)
        caller, results = sys._getframe(1), []

        def run() -> Any:
            results.append(result := method(*args, **kwargs))
            # Keras 3's test_on_batch gives arrays where evaluate gives floats, and the edit converts them.
            return sys.modules["tensorflow"].nest.map_structure(_as_float, result)

        observer.observe(name, run, (file_of(caller.f_code, caller.f_globals), caller.f_lineno))
        return results[0]

    return call_and_observe


def _as_float(value: Any) -> Any:
    return float(value) if isinstance(value, np.ndarray | np.floating) and value.shape == () else value


def _name(function: Any) -> str:
    """The same after an edit has moved the function, or has wrapped a loaded model."""
    target = unwrap(function.python_function)[0]
    if isinstance(target, types.FunctionType):
        file = file_of(target.__code__, target.__globals__)
        if is_users(file, str(target.__globals__.get("__name__"))):
            return plain_name(target)
    return LIBRARY


def _unconverted(wrapper: Any) -> Any:
    """AutoGraph would otherwise rewrite the wrapper where one `tf.function` calls another."""
    wrapper.autograph_info__ = None
    return wrapper
