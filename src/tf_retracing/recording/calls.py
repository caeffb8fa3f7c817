"""The log of what a program's calls returned, changed and read in a trial, one run under `fix`.

The logs are deleted when the command ends, so their format has no version.
"""

import contextlib
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tf_retracing.recording.events import Site

SETTINGS = "trial.json"  # recorder/startup/ can't import the package, so it repeats this name.
CALL_LOGS = "*.calls"
CUT_SUFFIX = ".cut"  # An empty file with this suffix marks a process that has reached its limit of calls.
LIBRARY = "a library's function"


def logged_as(name: str, parameters: Sequence[str]) -> str:
    """Return the name under which a function's calls are logged.

    A lambda is named by its parameters, since an edit may move it out of the comprehension in its name.
    """
    return f"<lambda {', '.join(parameters)}>" if name.endswith("<lambda>") else name


class TrialSettings(NamedTuple):
    """The instructions that `fix` gives to every process of a trial."""

    copies: dict[str, str]  # The path of the edited copy to read in place of each file.
    max_calls: int | None = None
    eager: str | None = None  # The name of a `tf.function` to run as if it had no decorator.
    probed: str | None = None  # The name of a `tf.function` to trace with shapes that it was never given.
    is_disturbed: bool = False  # Whether to perturb rounding and clocks, to show how much they matter.


class Value(NamedTuple):
    """A stored array: part of a call's result, a variable, or a variable's change during one call."""

    name: str
    dtype: str  # For something that isn't an array, this is the name of its type.
    shape: tuple[int, ...] = ()
    numbers: Any = None  # All the array's items, or a weighted sum of each block of items.
    digest: bytes | None = None  # None if the array couldn't be read.
    block_sizes: Any = None  # If `numbers` holds block sums, the same sums of the items' magnitudes.
    rounding: Any = 0.0  # For a variable's change, the error that rounding the variable may have caused.


class Batches(NamedTuple):
    """The data that one line passed to Keras's predict, evaluate or fit."""

    site: tuple[str, int]
    types: frozenset[str]  # Any of "array", "tensor", "nest" (a container of arrays or tensors) and "other".
    rows: int
    dtypes: frozenset[str]
    has_labels: bool
    keras: str  # The package of the model's Keras: "keras" or "tf_keras".


class Clock(NamedTuple):
    """The time since TensorFlow was imported, excluding the time spent on logging calls."""

    seconds: float
    cpu_seconds: float
    started: float = 0.0  # The moment of the import, in seconds since 1970.


class Call(NamedTuple):
    """An outermost, eager call of a `tf.function` or of Keras's predict or evaluate."""

    function: str
    number: int  # The position among the function's calls in this process, from 1.
    thread: int
    structure: str
    returned: tuple[Value, ...]
    steps: tuple[Value, ...]  # The change in each variable that the call changed.
    draws_noise: bool  # Whether the graph has random operations that the trial seeds by call number.
    is_random: bool  # Whether it has other random operations, whose numbers depend on how it is traced.
    clock: Clock


class Ended(NamedTuple):
    """The end of a process, with the last values of the variables that calls were seen to change."""

    clock: Clock
    variables: tuple[Value, ...]
    has_gpu: bool = False


class Imported(NamedTuple):
    """The files of the user's modules that have been imported so far."""

    files: tuple[str, ...]


class Traced(NamedTuple):
    """A function of the user's that ran while a graph was traced."""

    outermost: str  # The function whose eager call started the trace, or empty if there was none.
    site: Site


class Probed(NamedTuple):
    """The result of tracing a function with shapes that the program never gave it."""

    function: str
    limits: tuple[str, ...]  # What one graph for many shapes needs, such as "x always has rank 2".


Entry = Call | Ended | Imported | Batches | Traced | Probed


def read_entries(log: Path) -> Iterator[Entry]:
    """Yield the entries in one process's log."""
    # A process that was stopped may have left half of its last entry.
    with log.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


class Observed(NamedTuple):
    """What a trial learnt about a program, in addition to its recording."""

    batches: Sequence[Batches] = ()
    traced: Sequence[Traced] = ()
    files: Sequence[str] = ()  # The user's modules that were imported.
    is_partial: bool = False  # Whether the run was stopped early, so that later calls weren't seen.
