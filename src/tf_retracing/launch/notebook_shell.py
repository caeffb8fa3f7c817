"""An IPython shell with no user, in which code keeps the cell and the line that it has in the notebook.

IPython drops a cell's leading blank lines. It also counts the lines under a magic such as %%time from 1, and
keeps no source for them. A finding needs the true line, and AutoGraph needs the source.
"""

import asyncio
import linecache
import re
import sys
import traceback
import warnings
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

_TIMED_FILES = ("<timed exec>", "<timed eval>", "<magic-timeit>")
_TIMED_LINE = re.compile(r"get_ipython\(\)\.run_line_magic\('time(it)?',.*")
_COMMENTS_ABOVE_MAGIC = re.compile(r"\A(\s*#.*\n)+(?=\s*%%)")  # Colab allows such comments.
_SCREEN_MAGICS = ("matplotlib", "gui", "tensorboard")  # Each would open a window or leave a server.


class _CellCompiler(CachingCompiler):
    """Compiles code under the name and the line numbers of its cell."""

    def __init__(self) -> None:
        super().__init__()
        self._cells: dict[str, str] = {}
        self._running = ""

    def begin(self, name: str, source: str) -> None:
        """Note that a cell is about to run."""
        self._cells[name], self._running = source, name

    def aligned(self, raw_code: str, code: str) -> str:
        """Pad `code`, which IPython made from `raw_code`, so that it starts on its line of the cell."""
        if self._is_rest_of_cell(raw_code):
            lines_above = self._cells[self._running].count("\n") - raw_code.lstrip().count("\n")
            code = "\n" * lines_above + code
            linecache.cache[self._running] = (len(code), None, code.splitlines(keepends=True), self._running)
        elif "\n" not in raw_code and (caller := self._calling_line()):
            name, line = caller
            lines = linecache.getlines(name)
            lines[line - 1] = _TIMED_LINE.sub(lambda _: code.strip(), lines[line - 1])
            code = "\n" * (line - 1) + code
        return code

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        if self._is_rest_of_cell(raw_code):
            return self._running
        return super().get_code_name(raw_code, transformed_code, number)

    def __call__(self, source: Any, filename: str, *rest: Any, **named: Any) -> Any:
        if filename in _TIMED_FILES and (caller := self._calling_line()):
            filename = caller[0]
        return super().__call__(source, filename, *rest, **named)

    def _is_rest_of_cell(self, raw_code: str) -> bool:
        """Return whether the code is the whole cell or a cell magic's body.

        A line magic's code is told apart by having no newline.
        """
        return raw_code.endswith("\n") and self._cells.get(self._running, "").endswith(raw_code)

    def _calling_line(self) -> tuple[str, int] | None:
        stack = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe()))
        return next(((name, line) for name, line in stack if name in self._cells), None)


class _SilentDisplayHook(DisplayHook):
    """Keeps a cell's last value in `_` without printing it, so that the output is the program's own."""

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, *_: Any, **__: Any) -> None:
        pass


class NotebookShell(InteractiveShell):
    """Runs cells as Jupyter would, with no window, no history and Python's own tracebacks."""

    compile: _CellCompiler
    extension_manager: Any

    def __init__(self) -> None:
        super().__init__(compiler_class=_CellCompiler, displayhook_class=_SilentDisplayHook)
        self.extension_manager.load_extension("IPython.extensions.storemagic")  # Jupyter loads it too.
        self.user_ns.update(exit=sys.exit, quit=sys.exit)
        warnings.filterwarnings("ignore", "To exit: use")
        # All cells share one event loop, so that a cell can await a task that an earlier cell made.
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        self.loop_runner = loop.run_until_complete

    def run_cells(self, cells: dict[str, str]) -> None:
        """Run the cells, and raise the first error, even one that %%capture hides."""
        results: list[ExecutionResult] = []
        self.events.register("post_run_cell", lambda result: results.append(result))
        for name, source in cells.items():
            source = _COMMENTS_ABOVE_MAGIC.sub(lambda comments: "\n" * comments[0].count("\n"), source)
            self.compile.begin(name, source)
            self.run_cell(source, store_history=True)
            for result in results:
                if not result.success:
                    sys.excepthook = lambda *_: None  # IPython has already shown the error.
                    result.raise_error()
            results.clear()

    def transform_cell(self, raw_cell: str) -> str:
        """Turn a cell into Python, keeping its line numbers."""
        return self.compile.aligned(raw_cell, super().transform_cell(raw_cell))

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        """Run a line magic, unless it would open a window or leave a server running."""
        if magic_name in _SCREEN_MAGICS:
            return None
        return super().run_line_magic(magic_name, line, _stack_depth + 1)

    def enable_gui(self, gui: str | None = None) -> None:
        """Do nothing when a magic such as %pylab asks for a GUI."""

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """Print the current error as Python does, on standard error."""
        if not isinstance(sys.exc_info()[1], SystemExit):
            traceback.print_exc(file=sys.__stderr__)

    showsyntaxerror = showindentationerror = showtraceback

    def init_history(self) -> None:
        """Start with the history switched off, which leaves the user's own history alone."""
        self.config.HistoryManager.enabled = False  # The user's own history is left alone.
        super().init_history()

    def init_virtualenv(self) -> None:
        """Do nothing. IPython would put an activated environment's packages before this one's."""
