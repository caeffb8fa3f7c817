"""Notes which of the user's functions ran while a graph was traced."""

import types

from tf_retracing.recorder.callers import GENERATED, file_of, outwards, site_at
from tf_retracing.recorder.functions import unwrap
from tf_retracing.recorder.outcomes.observer import Observer
from tf_retracing.recording.calls import Traced


class TracedCode:
    """A listener for ReadWatch that logs each of the user's functions that a trace runs."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._seen: set[tuple[str, types.CodeType]] = set()

    def frame_ends(self, frame: types.FrameType) -> None:
        """Log a frame's function, once for each outermost function that leads to it."""
        outermost = self._observer.open.function if self._observer.open else ""
        if (outermost, frame.f_code) in self._seen or frame.f_code.co_name.endswith(("_factory", "<module>")):
            return
        if not self._seen:  # A worker may be stopped before it can log its imports at exit.
            self._observer.log.note_imports()
        self._seen.add((outermost, frame.f_code))
        code = _before_autograph(frame)
        self._observer.log.add(
            Traced(outermost, site_at(file_of(code, frame.f_globals), code.co_firstlineno))
        )


def _before_autograph(frame: types.FrameType) -> types.CodeType:
    """Return a frame's code as it was before AutoGraph rewrote it."""
    if GENERATED not in frame.f_code.co_filename:
        return frame.f_code
    for outer in outwards(frame):
        converted = outer.f_locals.get("converted_f") if outer.f_code.co_name == "converted_call" else None
        if converted and converted.__code__.co_filename == frame.f_code.co_filename:
            target = outer.f_locals["target_entity"]
            return getattr(target, "__code__", None) or unwrap(target)[0].__code__
    raise LookupError("no source")
