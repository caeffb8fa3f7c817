"""`python FLAGS run_program.py (SCRIPT | -m MODULE | -c CODE) [ARGS ...]` runs a program as Python would.

It is needed under flags that skip our sitecustomize, and for a script whose edited copy has to be read.
"""

import builtins
import io
import os
import sys
import types

_HERE = os.path.dirname(__file__)
_EXTENDS_PATH = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))


def main() -> None:
    """Start the recorder if sitecustomize hasn't, and run the program as `__main__`."""
    if _EXTENDS_PATH:
        del sys.path[0]
    if not any(type(finder).__name__ == "AfterImport" for finder in sys.meta_path):
        _start_recording()
    del sys.argv[: 2 if sys.argv[1] == "--" else 1]
    sys.modules["__main__"] = module = types.ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    if sys.argv[0] == "-c":
        _put_on_path("")
        exec(compile(sys.argv.pop(1), "<string>", "exec"), vars(module))
    elif sys.argv[0] == "-m":
        _put_on_path(os.getcwd())
        _run_module(sys.argv.pop(1), alter_argv=True)
    else:
        _run_path(os.path.join(os.getcwd(), sys.argv[0]), module)


def _start_recording() -> None:
    """Run our sitecustomize under another name, so that it doesn't run the user's own a second time."""
    from importlib.machinery import SourceFileLoader

    sys.path.insert(0, _HERE)
    hook = types.ModuleType("tf_retracing_startup")
    hook.__file__ = os.path.join(_HERE, "sitecustomize.py")
    SourceFileLoader(hook.__name__, hook.__file__).exec_module(hook)


def _put_on_path(folder: str) -> None:
    if _EXTENDS_PATH:
        sys.path.insert(0, folder)


def _run_module(name: str, *, alter_argv: bool) -> None:
    import runpy

    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]  # What the interpreter calls.


def _run_path(path: str, module: types.ModuleType) -> None:
    import pkgutil

    if pkgutil.get_importer(path):  # A folder or a zip file.
        sys.path.insert(0, path)
        return _run_module("__main__", alter_argv=False)
    _put_on_path(os.path.dirname(os.path.realpath(path)))
    vars(module).update(__file__=path, __cached__=None)
    with io.open_code(path) as file:
        source = file.read()
    exec(pkgutil.read_code(io.BytesIO(source)) or compile(source, path, "exec"), vars(module))


if __name__ == "__main__":
    main()
