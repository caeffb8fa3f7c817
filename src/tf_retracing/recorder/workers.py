"""Notices other processes that work for a block, which a recording of that block can't see."""

import os
import sys

_IMPORT_SECONDS = 0.5  # A child that used less processor time can't have imported TensorFlow.


class WorkerWatch:
    """Looks for signs of worker processes since it was created."""

    def __init__(self) -> None:
        self._children_seconds = os.times().children_user

    def saw_any(self) -> bool:
        """Return whether a child has used much processor time, a child is running, or Ray is in use."""
        multiprocessing, ray = sys.modules.get("multiprocessing"), sys.modules.get("ray")
        return bool(
            os.times().children_user - self._children_seconds > _IMPORT_SECONDS
            or (multiprocessing and multiprocessing.active_children())
            or (ray and ray.is_initialized())
        )
