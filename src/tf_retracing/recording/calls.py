"""What a program's calls returned, changed and read, in one of the trial runs that `fix` makes.

These files live only as long as the command, so they have no versioned format.
"""

import contextlib
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tf_retracing.recording.events import Site

SETTINGS = "trial.json"  # recorder/startup/ can't import the package, and repeats this.
CALL_LOGS = "*.calls"
CUT_SUFFIX = ".cut"  # The mark of a process that has made its last allowed call.
LIBRARY = "a library's function"


def logged_as(name: str, parameters: Sequence[str]) -> str:
    """A lambda goes by its parameters, and not by the comprehension that an edit may move it out of."""
    return f"<lambda {', '.join(parameters)}>" if name.endswith("<lambda>") else name


class TrialSettings(NamedTuple):
    """What a trial run does, beyond running the program."""

    copies: dict[str, str]  # The edited copy that stands for each file.
    max_calls: int | None = None
    eager: str | None = None  # A `tf.function` that runs as if it had no decorator.
    probed: str | None = None  # One that is also traced with shapes that the program never gave it.
    is_disturbed: bool = False  # Whether rounding and clocks differ, to show how much they matter.


class Value(NamedTuple):
    """One array of a result, a variable, or the step that a variable took."""

    name: str
    dtype: str  # Or the type of something that is no array.
    shape: tuple[int, ...] = ()
    numbers: Any = None  # All its items, or a weighted sum of each block of them.
    digest: bytes | None = None  # None if it couldn't be read.
    block_sizes: Any = None  # For weighted sums, the same sums of the items' magnitudes.
    rounding: Any = 0.0  # For a step, what rounding the variable itself may have added to each number.


class Batches(NamedTuple):
    """What was given to Keras's predict, evaluate or fit."""

    site: tuple[str, int]
    types: frozenset[str]  # Of its data: "array", "tensor", "nest" for a container of those, or "other".
    rows: int
    dtypes: frozenset[str]
    has_labels: bool
    keras: str  # The package of the model's Keras: "keras" or "tf_keras".


class Clock(NamedTuple):
    """Since TensorFlow was imported, without the time that observing took."""

    seconds: float
    cpu_seconds: float
    started: float = 0.0  # When that was, in seconds since 1970.


class Call(NamedTuple):
    """A call that was made eagerly, outside any other."""

    function: str
    number: int  # Among that function's calls in this process, from 1.
    thread: int
    structure: str
    returned: tuple[Value, ...]
    steps: tuple[Value, ...]  # Of the variables that it changed.
    draws_noise: bool  # Whether its graph has random operations.
    is_random: bool  # Whether some of them draw other numbers in one graph than in many.
    clock: Clock


class Ended(NamedTuple):
    """The process is ending, and this is the last state of the variables that calls were seen to change."""

    clock: Clock
    variables: tuple[Value, ...]
    has_gpu: bool = False


class Imported(NamedTuple):
    """The files of the user's modules, so far."""

    files: tuple[str, ...]


class Traced(NamedTuple):
    """A function of the user's that ran while a graph was traced."""

    outermost: str  # The function whose eager call set that off, if there was one.
    site: Site


class Probed(NamedTuple):
    """The result of tracing a function with shapes that the program never gave it."""

    function: str
    limits: tuple[str, ...]  # What one graph for many shapes needs, such as "x always has rank 2".


Entry = Call | Ended | Imported | Batches | Traced | Probed


def read_entries(log: Path) -> Iterator[Entry]:
    # A process that was stopped may have left half of its last entry.
    with log.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


class Observed(NamedTuple):
    """What a trial knows beyond its recording."""

    batches: Sequence[Batches] = ()
    traced: Sequence[Traced] = ()
    files: Sequence[str] = ()  # The user's modules that were imported.
    is_partial: bool = False  # Whether the run was cut short, so that later calls may differ from those seen.
