"""Makes this process part of a trial run: seeded, and reading edited copies in place of the user's files.

The program keeps its own paths, so whatever it finds relative to `__file__` is still there.
"""

import importlib.machinery
import io
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SEED = 0
CLOCK_SPEED = 3
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def start(settings: str, after_import: "Callable[[str, Callable[[], None]], object]") -> None:
    """Apply the trial settings in a JSON file to this process."""
    with open(settings, "rb") as file:
        chosen = json.load(file)
    copies = chosen["copies"]
    if os.path.realpath(sys.argv[0]) in copies:
        # The interpreter reads a script without using any hook, so run_program.py runs it instead.
        options = sys.orig_argv[1 : -len(sys.argv)]
        runner = os.path.join(os.path.dirname(__file__), "run_program.py")
        os.execv(sys.executable, [sys.executable, *options, runner, *sys.argv])
    if sys.flags.ignore_environment:  # Python has ignored the environment variables that ask for these two.
        sys.dont_write_bytecode = True
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if copies:
        _read_copies(copies)
    if chosen["is_disturbed"]:
        _speed_up_clocks()
    after_import("random", _seed_python)
    after_import("numpy.random", _seed_numpy)


def _read_copies(copies: dict[str, str]) -> None:
    """Make Python read each edited copy wherever it would read the original file."""
    import tokenize

    names = {os.path.basename(path) for path in copies}
    loader: Any = importlib.machinery.SourceFileLoader
    open_code, open_source, get_code = io.open_code, tokenize.open, loader.get_code

    def copy_of(path: "Any") -> "Any":
        is_possible = os.path.basename(path) in names or os.path.islink(path)
        return copies.get(os.path.realpath(path), path) if is_possible else path

    def get_edited_code(self: "Any", name: str) -> "Any":
        if (copy := copy_of(self.path)) == self.path:
            return get_code(self, name)
        return self.source_to_code(self.get_data(copy), self.path)

    loader.get_code = get_edited_code  # For imports.
    io.open_code = lambda path: open_code(copy_of(path))  # For scripts, and multiprocessing's spawn.
    tokenize.open = lambda filename: open_source(copy_of(filename))  # For tracebacks, and AutoGraph.


def _speed_up_clocks() -> None:
    """Make clocks run fast for the user's code, so that any duration it prints differs from other runs."""
    import functools
    import time

    def read(clock: "Callable[[], Any]", start: float) -> "Any":
        file = sys._getframe(1).f_code.co_filename
        is_installed = "-packages" in file or file.startswith((os.path.dirname(os.__file__), "<", _PACKAGE))
        return clock() if is_installed else start + CLOCK_SPEED * (clock() - start)

    for name in ("time", "monotonic", "perf_counter", "process_time"):
        for clock in (getattr(time, name), getattr(time, f"{name}_ns")):
            fast_clock = functools.partial(read, clock, clock())
            setattr(time, clock.__name__, functools.update_wrapper(fast_clock, clock))


def _seed_python() -> None:
    random = sys.modules["random"]
    random.seed(SEED)
    os.register_at_fork(after_in_child=lambda: random.seed(SEED))  # A fork seeds it afresh.


def _seed_numpy() -> None:
    import random

    numpy_random: Any = sys.modules["numpy.random"]
    numpy_random.seed(SEED)
    numpy_random.bit_generator.randbits = random.Random(SEED).getrandbits  # For default_rng().
