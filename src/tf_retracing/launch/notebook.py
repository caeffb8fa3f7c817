"""Runs a notebook's cells in order as the main module, in IPython if that is installed."""

import ast
import builtins
import codeop
import importlib.util
import json
import linecache
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from tf_retracing.errors import UsageError


def read_cells(path: Path) -> dict[str, str]:
    """Return the source of each code cell by its name, such as "<study.ipynb, cell 3>".

    Cells of every type count towards the number. Raise UsageError if the notebook can't be read, or needs
    IPython and lacks it.
    """
    try:
        cells = {
            f"<{path.name}, cell {number}>": "".join(cell["source"]).removesuffix("\n") + "\n"
            for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)
            if cell["cell_type"] == "code"
        }
    except OSError as error:
        raise UsageError(f"can't open the notebook {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{path} is not a notebook in Jupyter's format 4 ({error!r})") from error
    if not _has_ipython():
        for name, source in cells.items():
            _require_plain(name, source)
    return cells


def main() -> None:
    """Run the notebook that the first argument names. This runs in the child process."""
    del sys.argv[0]
    path = Path(sys.argv[0])
    cells = read_cells(path)
    os.environ.setdefault("MPLBACKEND", "Agg")  # A plot's window would block the run until it was closed.
    run_cells = _run_plain
    if _has_ipython():
        # As in Jupyter, a file such as code.py in the user's folder mustn't stand in for IPython's imports.
        folder = [sys.path.pop(0)] if sys.path[0] == "" else []
        from tf_retracing.launch.notebook_shell import NotebookShell

        run_cells = NotebookShell.instance().run_cells
        sys.path[:0] = folder
    os.chdir(path.parent)
    run_cells(cells)


def _has_ipython() -> bool:
    return importlib.util.find_spec("IPython") is not None


def _require_plain(name: str, source: str) -> None:
    try:
        compile(source, name, "exec")
    except SyntaxError as error:
        raise UsageError(
            f"{name[1:-1]} is not plain Python (line {error.lineno}: {error.msg}). "
            "For magics, !commands and top-level await, run: pip install ipython"
        ) from error


def _run_plain(cells: dict[str, str]) -> None:
    vars(builtins).setdefault("display", print)
    sys.excepthook = traceback.print_exception  # The default hook can't show a cell's lines.
    compiler: Any = codeop.Compile()  # It carries a __future__ import on to later cells.
    for name, source in cells.items():
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        exec(compiler(ast.parse(source, name), name, "exec"), vars(sys.modules["__main__"]))
