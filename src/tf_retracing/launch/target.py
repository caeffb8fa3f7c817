"""Turns what the user named into a command line."""

import importlib.machinery
import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path
from typing import NamedTuple

from tf_retracing.errors import UsageError
from tf_retracing.launch.interpreter import Interpreter, interpreter_for, named_in, this_python
from tf_retracing.launch.notebook import read_cells
from tf_retracing.recorder.startup.python_flags import split_flags

_PYTHON_SUFFIXES = (".py", ".pyw", ".pyc", ".pyz", ".zip")
_RUN_NOTEBOOK = "__import__('tf_retracing.launch.notebook', fromlist=['main']).main()"


class Target(NamedTuple):
    """The program that the user named, and the command line that runs it."""

    name: str
    command: list[str]
    is_module: bool = False
    is_script: bool = False
    remark: str | None = None  # Tells the user how it is run, if they might expect another way.


def find_target(name: str, arguments: list[str], *, is_module: bool) -> Target:
    """Work out how to run a module, a notebook, a script or a command, or raise UsageError."""
    path = Path(name)
    if is_module:
        return Target(name, this_python().command(["-m", name, *arguments]), is_module=True)
    if path.suffix == ".ipynb":
        read_cells(path)
        return Target(name, this_python().command(["-c", _RUN_NOTEBOOK, name, *arguments]))
    if _is_python(path):
        interpreter, remark = interpreter_for(name)
        script = ["--", name] if name.startswith("-") else [name]
        return Target(name, interpreter.command([*script, *arguments]), is_script=True, remark=remark)
    # This environment's commands are found even if it isn't activated.
    folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    if executable := shutil.which(name, path=folders) or shutil.which(path.absolute()):
        flags = " ".join(this_python().flags)
        remark = f"{name} is a command, so it doesn't get Python's {flags}." if flags else None
        return Target(name, _recordable(executable, arguments), remark=remark)
    reason = "it has no __main__.py" if path.is_dir() else "there is no such script or command"
    raise UsageError(f"can't run {name}: {reason}")


def is_runnable_module(name: str) -> bool:
    """Return whether `python -m` would find the module, judging without importing its packages."""
    top, *rest = name.split(".")
    find = importlib.machinery.PathFinder.find_spec
    spec = top and (find(top, [str(Path.cwd())]) or importlib.util.find_spec(top))
    for part in [*rest, "__main__"]:
        if spec and spec.submodule_search_locations is not None:
            spec = find(part, list(spec.submodule_search_locations))
    return bool(spec)


def _is_python(path: Path) -> bool:
    if not path.exists() or path.is_dir():
        return (path / "__main__.py").exists()
    if not os.access(path, os.R_OK):
        raise UsageError(f"can't open the script {path}: permission denied")
    if path.suffix in _PYTHON_SUFFIXES or not shutil.which(path.absolute()):
        return True
    with path.open("rb") as file:
        first_line = file.readline(1000)
    is_binary = b"\0" in first_line
    return b"python" in first_line if first_line.startswith(b"#!") else not is_binary


def _recordable(executable: str, arguments: list[str]) -> list[str]:
    """Return a command line on which the recorder starts, even if Python's flags would skip its hook."""
    flags, program = split_flags(arguments)
    python = Interpreter([executable], flags)
    if python.hides_recorder and program[:1] not in ([], ["-"]):
        return python.command(program)
    if (named := named_in(Path(executable))) and named.hides_recorder:
        return named.command([executable, *arguments])
    return [executable, *arguments]
