"""Arranges for this process to be recorded if it imports TensorFlow, then runs the user's sitecustomize."""

import atexit
import os
import sys

from after_import import AfterImport, ImportTimer
from python_flags import hides_sitecustomize, is_python, split_flags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER_VARIABLE = "TF_RETRACING_RECORDING"
_FOLDER = os.environ.get(_FOLDER_VARIABLE, "")
_TRIAL_SETTINGS = os.path.join(_FOLDER, "trial.json")
_HERE = os.path.dirname(__file__)


def _write_note(suffix: str, text: str) -> None:
    """Leave a note for the report in the recording's folder, or else print it."""
    try:
        with open(os.path.join(_FOLDER, f"{os.getpid()}{suffix}"), "w", encoding="utf-8") as file:
            file.write(text)
    except OSError:
        print(f"tf-retracing: {text}", file=sys.stderr)


def _record(imports: ImportTimer) -> None:
    try:
        if "tf_retracing" not in sys.modules:
            _import_package()
        from tf_retracing.recorder.process import record_process

        record_process(_FOLDER, imports)
    except Exception as error:
        if type(error).__name__ == "UnsupportedTensorFlowError":
            _write_note(".error", str(error))
            raise
        _write_note(".unseen", f"A process that imported TensorFlow couldn't be recorded: {error!r}.")


def _import_package() -> None:
    """Import tf_retracing by its path, since this Python may belong to another environment."""
    import importlib.util

    path = os.path.join(os.path.dirname(os.path.dirname(_HERE)), "__init__.py")
    spec: Any = importlib.util.spec_from_file_location("tf_retracing", path)
    sys.modules["tf_retracing"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


def _is_passed_on(environment: "Any") -> bool:
    """Return whether a child with this environment would be recorded."""
    return _FOLDER_VARIABLE in environment and _HERE in environment.get("PYTHONPATH", "").split(os.pathsep)


def _follow_subprocesses() -> None:
    """Patch `subprocess`, so that a child with an environment of its own is still recorded."""
    popen = sys.modules["subprocess"].Popen
    execute = popen._execute_child
    position = execute.__code__.co_varnames.index("env") - 1

    def execute_recorded(process: "Any", *given: "Any", **named: "Any") -> None:
        arguments = list(given)
        environment = os.environ if arguments[position] is None else arguments[position]
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        if not _is_passed_on(environment):
            path = os.pathsep.join(filter(None, [_HERE, environment.get("PYTHONPATH")]))
            arguments[position] = {_FOLDER_VARIABLE: _FOLDER, **environment, "PYTHONPATH": path}
        if isinstance(arguments[0], (list, tuple)) and _ignores_the_hook(arguments[0]):
            _note_hidden_child()
        execute(process, *arguments, **named)

    popen._execute_child = execute_recorded


def _ignores_the_hook(command: "Any") -> bool:
    words = [os.fsdecode(word) for word in command]
    return bool(words) and is_python(words[0]) and hides_sitecustomize(split_flags(words[1:])[0])


def _note_hidden_child() -> None:
    _write_note(".unseen", "A child process wasn't recorded, since its Python ran with -I, -E or -S.")


def _check_environment() -> None:
    """Leave a note if the program changed its environment, so that spawned workers weren't recorded."""
    if not _is_passed_on(os.environ) and "multiprocessing" in sys.modules and os.times().children_user:
        _write_note(
            ".unseen", "The program replaced PYTHONPATH, which hides the workers that it spawns later."
        )


def _start() -> None:
    del sys.modules["after_import"], sys.modules["python_flags"]
    if _FOLDER and os.path.exists(_TRIAL_SETTINGS):
        import trial_run

        del sys.modules["trial_run"]
        trial_run.start(_TRIAL_SETTINGS, AfterImport)
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    if _FOLDER:
        imports = ImportTimer()
        AfterImport("tensorflow", lambda: _record(imports))
        AfterImport("subprocess", _follow_subprocesses)
        atexit.register(_check_environment)
        if sys.flags.ignore_environment or sys.flags.no_site:  # Workers that are spawned get the same flags.
            for method in ("spawn_posix", "spawn_win32", "forkserver"):
                AfterImport(f"multiprocessing.popen_{method}", _note_hidden_child)


def _run_users_sitecustomize() -> None:
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401, the one that this has displaced.
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    _start()
    _run_users_sitecustomize()
elif __name__ == "tf_retracing_startup":  # From run_program.py.
    _start()
