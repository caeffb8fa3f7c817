"""Links each traced stage of a tf.data pipeline to the stages that feed it, which may be on other lines."""

import contextlib
import sys
from typing import Any

from tf_retracing.recorder.callers import outwards
from tf_retracing.recorder.weak_table import WeakTable
from tf_retracing.recording import Build, Origin


class StageLinks:
    """Remembers which trace belongs to each dataset."""

    def __init__(self) -> None:
        self._indices: WeakTable[int] = WeakTable()  # The index of the trace of each dataset's function.

    def link(self, build: Build) -> None:
        """Set `fed_by` on the trace of a tf.data stage. Call this as the trace begins."""
        if build.function.origin is not Origin.DATASET or build.parent:
            return
        with contextlib.suppress(Exception):
            stage = _stage_being_made()
            build.fed_by = self._nearest_traced(stage._inputs())
            self._indices.put(stage, build.index)

    def _nearest_traced(self, datasets: list[Any]) -> tuple[int, ...]:
        """Return the nearest traces upstream, skipping stages that trace nothing, such as batch."""
        pending, seen, found = list(datasets), set(), []
        while pending:
            dataset = pending.pop()
            if id(dataset) in seen:
                continue
            seen.add(id(dataset))
            if index := self._indices.get(dataset):
                found.append(index)
            else:
                pending += dataset._inputs()
        return tuple(found)


def _stage_being_made() -> Any:
    constructors = (frame for frame in outwards(sys._getframe()) if frame.f_code.co_name == "__init__")
    selves = (frame.f_locals.get("self") for frame in constructors)
    return next(made for made in selves if isinstance(made, sys.modules["tensorflow"].data.Dataset))
