"""Run a script or a module in this process as `python` itself would."""

import builtins
import importlib.machinery
import pkgutil
import runpy
import signal
import sys
import threading
import types
from pathlib import Path

from tf_retracing.errors import UsageError

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_OWN_DIRECTORIES = (_PACKAGE_DIRECTORY / "explain", _PACKAGE_DIRECTORY / "recorder")
INTERRUPTED = 128 + signal.SIGINT


def run_program(target: str, arguments: list[str], *, is_module: bool) -> int:
    """Run a program to the end of its threads, and return its exit status. It becomes `__main__` for good."""
    main = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = main
    try:
        _execute(main, target, arguments, is_module)
        status = 0
    except SystemExit as request:
        status = _exit_status(request)
    except UsageError:
        raise
    except BaseException as error:
        _print_traceback(error)
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    try:
        _wait_for_threads()
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _execute(main: types.ModuleType, target: str, arguments: list[str], is_module: bool) -> None:
    sys.argv = ["-m" if is_module else target, *arguments]
    path = Path(target).absolute()
    if is_module:
        _set_import_root(Path.cwd())
        _run_module(target, set_argv=True)
    elif pkgutil.get_importer(str(path)) is not None:  # A directory or a zip file.
        _set_import_root(path)
        _run_module("__main__", set_argv=False)
    else:
        try:
            source = path.read_bytes()
        except OSError as error:
            raise UsageError(f"can't open the script {target}: {error.strerror}") from error
        _set_import_root(path.resolve().parent)
        loader = importlib.machinery.SourceFileLoader("__main__", str(path))
        vars(main).update(__file__=str(path), __cached__=None, __loader__=loader)
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(main))


def _run_module(name: str, *, set_argv: bool) -> None:
    try:
        # The interpreter calls this for -m. The public run_module undoes __main__ while threads still run.
        runpy._run_module_as_main(name, set_argv)  # type: ignore[attr-defined]
    except SystemExit as request:
        if isinstance(request.__context__, runpy._Error):  # type: ignore[attr-defined]
            raise UsageError(f"can't run the program: {request.__context__}") from request
        raise


def _set_import_root(directory: Path) -> None:
    """Replace the entry that Python added for this command, unless it was told to add none."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = str(directory)


def _exit_status(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    print(request.code, file=sys.stderr)
    return 1


def _print_traceback(error: BaseException) -> None:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if Path(entry.tb_frame.f_code.co_filename).parent not in _OWN_DIRECTORIES:
            entries.append(entry)
        entry = entry.tb_next
    traceback = None
    for each in reversed(entries):
        traceback = types.TracebackType(traceback, each.tb_frame, each.tb_lasti, each.tb_lineno)
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)


def _wait_for_threads() -> None:
    current = threading.current_thread()
    if any(thread is not current and not thread.daemon for thread in threading.enumerate()):
        # Joining them would hang on a ThreadPoolExecutor's idle workers, which only this call dismisses.
        threading._shutdown()  # type: ignore[attr-defined]
