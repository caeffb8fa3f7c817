"""Reads the Python stack to find the user's line that caused some work, and the libraries in between."""

import functools
import linecache
import re
import sys
import sysconfig
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from tf_retracing.recorder.internals import FUNCTION_PACKAGE
from tf_retracing.recorder.weak_table import SerialNumbers
from tf_retracing.recording import ModelCall, Site
from tf_retracing.versions import minor_version

KERAS_MODULES = ("keras.", "tf_keras.", "tensorflow.python.keras.")
_LIBRARY_MODULES = ("tensorflow.", "tf_retracing.", *KERAS_MODULES)
_STARTUP = str(Path(__file__).with_name("startup"))  # These modules run under names outside the package.
_NOT_USERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"), "<frozen", _STARTUP)
# AutoGraph's rewritten code has this in its file name.
GENERATED = "__autograph_generated_file"
_MAX_SOURCE = 160
_MODEL_METHODS = {"fit", "evaluate", "predict", "train_on_batch", "test_on_batch", "predict_on_batch"}
# These routines trace many functions with the same code by design, and the caller can't prevent it.
_ROUTINES = {
    "tensorflow.python.saved_model.save": ("save_and_return_nodes", "export_meta_graph"),
    "tensorflow.python.saved_model.load": ("load_partial",),
    "tensorflow.python.checkpoint.functional_saver": ("save", "restore"),
    "tensorflow.python.data.ops.multi_device_iterator_ops": ("__init__",),  # It traces six for each device.
}
_KERAS_ROUTINES = {"adapt", "load_model", "save_model", "export"}


@dataclass
class Callers:
    """What the stack shows between a hook and the user's code. It holds live objects, so never store it."""

    site: Site | None = None
    model_call: ModelCall | None = None
    dataset_function: Any = None
    in_routine: bool = False
    library: str | None = None  # The package, other than TensorFlow and Keras, that the site called into.
    library_call: str | None = None  # The name of that library's function.
    # Library frames, innermost first.
    library_frames: list[FrameType] = field(default_factory=list)
    compiling: int | None = None  # The serial number of a Keras model whose compile() is running.


@functools.lru_cache(maxsize=4096)
def is_users(file: str, module: str) -> bool:
    """Return whether code is the user's own: not Python's, not installed, and not this package's."""
    if module.startswith("tf_retracing.cases."):
        return True
    if module.startswith("namedtuple_"):  # Python generates a named tuple's constructor in such a module.
        return False
    installed = re.search(r"[\\/](site|dist)-packages[\\/]", file)
    return not (installed or file.startswith(_NOT_USERS) or module.startswith(_LIBRARY_MODULES))


def site_at(file: str, line: int) -> Site:
    """Return the Site of a line. It includes the text, since the file may be changed or missing later."""
    return Site(file, line, linecache.getline(file, line or 0).strip()[:_MAX_SOURCE])


def file_of(code: CodeType, namespace: dict[str, Any]) -> str:
    """Return the file that defines some code.

    joblib sends a script's functions to its workers without their file's name, so those use `__file__`.
    """
    is_sent = code.co_filename == "<dynamic-code>"
    return str(namespace.get("__file__", code.co_filename)) if is_sent else code.co_filename


def read_callers(start: FrameType, models: SerialNumbers) -> Callers:
    """Walk outwards from a frame as far as the innermost line of the user's own code."""
    callers = Callers()
    for frame in outwards(start):
        module, name = _module(frame), frame.f_code.co_name
        if site := users_site(frame):
            # The outermost of the library's functions may be a decorator's wrapper.
            calls = [inner.f_code.co_name for inner in callers.library_frames]
            written = [call for call in calls if f"{call}(" in site.text] or calls
            callers.site, callers.library_call = site, written[-1] if written else None
            break
        if module.startswith(KERAS_MODULES):
            callers.in_routine |= name in _KERAS_ROUTINES
            if name in _MODEL_METHODS and not callers.model_call and "self" in frame.f_locals:
                model = frame.f_locals["self"]
                label = f"{type(model).__name__}.{name}"
                keras = _version_of(module.partition(".")[0])
                callers.model_call = ModelCall(models.of(model), label, frame.f_lineno, keras)
            elif name == "compile" and "self" in frame.f_locals:
                callers.compiling = models.of(frame.f_locals["self"])
        elif name == "__init__" and module == "tensorflow.python.data.ops.structured_function":
            callers.dataset_function = callers.dataset_function or frame.f_locals["func"]
        elif module.startswith(_LIBRARY_MODULES):
            callers.in_routine |= name in _ROUTINES.get(module, ())
        elif (package := module.partition(".")[0]) not in sys.stdlib_module_names and package != "__main__":
            callers.library = package
            callers.library_frames.append(frame)
    return callers


def main_thread_site() -> Site | None:
    """Return the user's line that the main thread has reached, for threads that run no user code."""
    start = sys._current_frames().get(threading.main_thread().ident or 0)
    return next(filter(None, (users_site(frame) for frame in outwards(start))), None)


def dispatch_frames(start: FrameType) -> Iterator[FrameType]:
    """Yield the frames of the `tf.function` machinery that is handling the current call, innermost first."""
    for frame in outwards(start):
        if not _module(frame).startswith(FUNCTION_PACKAGE):
            return
        yield frame


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame, its caller, and so on to the bottom of the stack."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


@functools.cache
def _version_of(package: str) -> tuple[int, ...]:
    return minor_version(str(getattr(sys.modules[package], "__version__", "")))


def users_site(frame: FrameType) -> Site | None:
    """Return the line that a frame has reached, or None if its code isn't the user's."""
    file, line = file_of(frame.f_code, frame.f_globals), frame.f_lineno
    if GENERATED in file:
        original = _before_autograph(frame)
        if original is None:
            return None
        file, line = original
    return site_at(file, line) if is_users(file, _module(frame)) else None


def _before_autograph(generated: FrameType) -> tuple[str, int] | None:
    """Map a line of AutoGraph's rewritten code back to its source."""
    location = (generated.f_code.co_filename, generated.f_lineno)
    for frame in outwards(generated):
        if frame.f_code.co_name == "converted_call":
            source_map = getattr(frame.f_locals.get("converted_f"), "ag_source_map", {})
            if origin := source_map.get(location):
                return origin.loc.filename, origin.loc.lineno
    return None
