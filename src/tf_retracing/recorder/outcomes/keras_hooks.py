"""Shows the observer the calls of Keras's predict, evaluate and fit."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tf_retracing.recorder.callers import file_of
from tf_retracing.recorder.outcomes.observer import Observer
from tf_retracing.recorder.patching import wrap_permanently
from tf_retracing.recording.calls import Batches

_MODEL_MODULES = (
    "keras.src.models.model",
    "keras.src.engine.training",
    "keras.engine.training",
    "tf_keras.src.engine.training",
)
# Each method and its *_on_batch form are logged under one name, since an edit turns one into the other.
_KERAS_METHODS = {
    "predict": "predict",
    "predict_on_batch": "predict",
    "evaluate": "evaluate",
    "test_on_batch": "evaluate",
}


def hook_keras(observer: Observer) -> None:
    """Hook Keras's models, now or whenever Keras is imported."""
    hooks = _KerasHooks(observer)
    hooks.install()
    sys.meta_path.insert(0, hooks)


class _KerasHooks:
    """An import finder that finds nothing, but tries to hook Keras on every import.

    Keras may not be imported yet, or may be halfway through its import.
    """

    def __init__(self, observer: Observer) -> None:
        self._observer, self._waiting = observer, set(_MODEL_MODULES)

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        self.install()

    def install(self) -> None:
        for module in list(self._waiting):
            if model := getattr(sys.modules.get(module), "Model", None):
                self._waiting.discard(module)
                for method, name in _KERAS_METHODS.items():
                    wrap_permanently(model, method, _watch_keras, self._observer, name)
                for method in ("predict", "evaluate", "fit"):
                    wrap_permanently(model, method, _watch_batches, self._observer)


def _watch_keras(method: Callable[..., Any], observer: Observer, name: str) -> Callable[..., Any]:
    """Observe each outermost call of a predict or evaluate method."""

    def call_and_observe(*args: Any, **kwargs: Any) -> Any:
        if observer.open:
            return method(*args, **kwargs)
        results = []

        def run() -> Any:
            results.append(result := method(*args, **kwargs))
            # Keras 3's test_on_batch gives arrays where evaluate gives floats, and the edit converts them.
            return sys.modules["tensorflow"].nest.map_structure(_as_float, result)

        observer.observe(name, run, reads_variables=False)  # These methods change only counters and metrics.
        return results[0]

    return call_and_observe


def _watch_batches(method: Callable[..., Any], observer: Observer) -> Callable[..., Any]:
    """Log the kinds and sizes of the data that each line passes to a method."""
    seen: set[Batches] = set()

    def call_and_note(model: Any, *args: Any, **kwargs: Any) -> Any:
        caller, tf = sys._getframe(1), sys.modules["tensorflow"]
        positional = ("x",) if method.__name__ == "predict" else ("x", "y")
        given = dict(zip(positional, args, strict=False)) | kwargs
        data = [given[name] for name in ("x", "y", "sample_weight") if given.get(name) is not None]
        leaves = tf.nest.flatten(data)
        arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray | tf.Tensor) and len(leaf.shape)]
        types = {"array" if isinstance(array, np.ndarray) else "tensor" for array in arrays}
        types |= {"other"} if len(arrays) < len(leaves) or not leaves else set()
        types |= {"nest"} if any(map(tf.nest.is_nested, data)) else set()
        batches = Batches(
            site=(file_of(caller.f_code, caller.f_globals), caller.f_lineno),
            types=frozenset(types),
            rows=max((array.shape[0] for array in arrays), default=0),
            dtypes=frozenset(array.dtype.name for array in arrays),
            has_labels=given.get("y") is not None,
            keras=method.__module__.partition(".")[0],
        )
        if batches not in seen:
            seen.add(batches)
            observer.log.add(batches)
        return method(model, *args, **kwargs)

    return call_and_note


def _as_float(value: Any) -> Any:
    return float(value) if isinstance(value, np.ndarray | np.floating) and value.shape == () else value
