"""What a program's calls returned and changed, in one of the trial runs that `fix` makes.

These files live only as long as the command, so they have no versioned format.
"""

import contextlib
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

SETTINGS = "trial.json"  # recorder/startup/ can't import the package, and repeats this.
CALL_LOGS = "*.calls"
CUT_SUFFIX = ".cut"  # The mark of a process that has made its last allowed call.
LIBRARY = "a library's function"


class Value(NamedTuple):
    """One array of a result, or a variable."""

    name: str
    dtype: str  # Or the type of something that is no array.
    shape: tuple[int, ...] = ()
    numbers: Any = None  # An array of all its items, or of statistics that stand for them.
    digest: bytes | None = None  # None if it couldn't be read.


class Started(NamedTuple):
    """TensorFlow has been imported."""

    time: float


class Call(NamedTuple):
    """A call that was made eagerly, outside any other."""

    function: str
    number: int  # Among that function's calls in this process, from 1.
    thread: int
    structure: str
    returned: tuple[Value, ...]
    changed: tuple[Value, ...]
    unchanged: tuple[Value, ...]
    is_random: bool  # Whether its graph draws from a stream of random numbers that starts with the graph.
    batches: int  # For a Keras method.
    site: tuple[str, int] | None  # For a Keras method.
    observing_seconds: float  # In this process so far.


class Ended(NamedTuple):
    """The process is ending, and this is the last state of the variables that calls were seen to change."""

    time: float
    variables: tuple[Value, ...]


Entry = Started | Call | Ended


def read_entries(log: Path) -> Iterator[Entry]:
    # A process that was stopped may have left half of its last entry.
    with log.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)
