"""An edit that is ready to be tried."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.fix.source import Proposal
from tf_retracing.recording import Function
from tf_retracing.recording.calls import LIBRARY


@dataclass(frozen=True)
class Candidate:
    description: str
    sources: dict[Path, bytes]
    affects: str  # The name under which the calls that it changes are logged.
    # Edits with one approach differ only in form and run alike, so the first of them that holds is enough.
    approach: str = "usual"
    must_win: bool = False  # Whether it gives something up, so that it has to be faster.
    changes_dtypes: bool = False
    newly_traced: str | None = None  # A plain function that it makes a `tf.function`.


Recipe = Callable[[Proposal], Candidate]  # It may raise NoEditError.


def logged_name(function: Function) -> str:
    return function.name if function.source else LIBRARY
