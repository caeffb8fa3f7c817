"""Finds the user's call that gave a library's object the variables that a later trace captures.

A library may put off tracing until the new variables are first used, so the line that traces isn't to blame.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import read_callers
from tf_retracing.recorder.weak_table import SerialNumbers, WeakTable
from tf_retracing.recording import Addition, Build


class AdditionTracker:
    """Remembers which of the user's calls into a library created each variable."""

    def __init__(self, models: SerialNumbers) -> None:
        self._models = models
        self._owners = SerialNumbers()
        self._by_variable: WeakTable[Addition] = WeakTable()

    def note_variable(self, variable: object, caller: FrameType, newest_index: int) -> None:
        """Remember the call that is creating a variable, if it is the user's call of a library's method."""
        callers = read_callers(caller, self._models)
        owner = next(_selves(callers.library_frames[::-1]), None)  # The object that the user's line called.
        if callers.site and owner is not None:
            addition = Addition(callers.site, callers.library_call, self._owners.of(owner), newest_index)
            self._by_variable.put(variable, addition)

    def latest_captured(self, build: Build, concrete: Any) -> Addition | None:
        """Return the latest addition whose variables a new graph captures.

        An addition counts only if it was made on another line, to an object whose method is now running.
        """
        variables = concrete.graph.variables if build.library else ()
        additions = set(filter(None, map(self._by_variable.get, variables)))
        if not additions:
            return None
        running = _selves(read_callers(sys._getframe(), self._models).library_frames)
        owners = set(map(self._owners.known, running))
        earlier = [
            addition for addition in additions if addition.owner in owners and addition.site != build.site
        ]
        return max(earlier, key=lambda addition: addition.after, default=None)


def _selves(frames: list[FrameType]) -> Iterator[object]:
    """Yield the `self` of each frame that runs a method."""
    return (frame.f_locals["self"] for frame in frames if frame.f_code.co_varnames[:1] == ("self",))
