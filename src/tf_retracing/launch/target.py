"""Turns what the user named into a command line."""

import importlib.machinery
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from tf_retracing.errors import UsageError
from tf_retracing.launch.notebook import read_cells

_PYTHON_SUFFIXES = (".py", ".pyw", ".pyc", ".pyz", ".zip")
_RUN_NOTEBOOK = "__import__('tf_retracing.launch.notebook', fromlist=['main']).main()"


class Target(NamedTuple):
    name: str
    command: list[str]
    is_module: bool = False
    is_script: bool = False


def find_target(name: str, arguments: list[str], *, is_module: bool) -> Target:
    path = Path(name)
    if is_module:
        return Target(name, [*_python(), "-m", name, *arguments], is_module=True)
    if path.suffix == ".ipynb":
        read_cells(path)
        return Target(name, [*_python(), "-c", _RUN_NOTEBOOK, name, *arguments])
    if _is_python(path):
        return Target(name, [*_python(), "--", name, *arguments], is_script=True)
    # This environment's commands are found even if it isn't activated.
    folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    if executable := shutil.which(name, path=folders) or shutil.which(path.absolute()):
        return Target(name, [executable, *arguments])
    reason = "it has no __main__.py" if path.is_dir() else "there is no such script or command"
    raise UsageError(f"can't run {name}: {reason}")


def is_runnable_module(name: str) -> bool:
    """Whether `python -m` would find it, as far as can be told without importing its packages."""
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


def _python() -> list[str]:
    """This interpreter and its flags, less those that would hide the recorder from it."""
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [sys.executable, *(flag for flag in flags if flag not in ("-I", "-E"))]
