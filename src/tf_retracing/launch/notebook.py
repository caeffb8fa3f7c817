"""Runs a notebook's cells in order, as the main module. IPython is needed only for its rarer syntax."""

import ast
import builtins
import importlib.util
import json
import linecache
import os
import re
import sys
from pathlib import Path

from tf_retracing.errors import UsageError

# Each keeps the cell's lines where they are.
_REWRITES = {
    r"^%%(time|capture)\b.*": "",
    r"^([ \t]*)%time +": r"\1",
    r"^([ \t]*)%(matplotlib|config|load_ext|reload_ext|autoreload|tensorboard)\b.*": r"\1pass",
    r"^([ \t]*)!([^=\n{$][^\n{$]*)$": lambda line: f"{line[1]}__import__('os').system({line[2]!r})",
}


def read_cells(path: Path) -> dict[str, str]:
    """The code cells, each under a name that counts every cell from the top."""
    try:
        cells = {
            f"<{path.name}, cell {number}>": _without_magics("".join(cell["source"]))
            for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)
            if cell["cell_type"] == "code"
        }
    except OSError as error:
        raise UsageError(f"can't open the notebook {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{path} is not a notebook in Jupyter's format 4 ({error!r})") from error
    for name, source in cells.items():
        if not _is_python(source) and importlib.util.find_spec("IPython") is None:
            raise UsageError(f"{name[1:-1]} is not plain Python. For magics, run: pip install ipython")
    return cells


def main() -> None:
    del sys.argv[0]
    path = Path(sys.argv[0])
    cells = read_cells(path)
    os.chdir(path.parent)
    os.environ.setdefault("MPLBACKEND", "Agg")  # A window would wait to be closed.
    module = sys.modules["__main__"]
    vars(builtins).setdefault("display", print)
    for name, source in cells.items():
        if not _is_python(source):
            from IPython.core.interactiveshell import InteractiveShell

            source = InteractiveShell.instance(user_module=module).transform_cell(source)
        linecache.cache[name] = (len(source), None, f"{source}\n".splitlines(keepends=True), name)
        exec(compile(source, name, "exec", dont_inherit=True), vars(module))


def _without_magics(source: str) -> str:
    if not _is_python(source):
        for pattern, replacement in _REWRITES.items():
            source = re.sub(pattern, replacement, source, flags=re.MULTILINE)  # type: ignore[call-overload]
    return source


def _is_python(source: str) -> bool:
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True
