"""Notices when a program changes a Keras setting that a graph has read, at no cost to the graph's runs."""

import contextlib
import sys
import weakref
from types import FrameType
from typing import Any

from tf_retracing.recorder.callers import outwards, users_site
from tf_retracing.recorder.captures.keras_settings import is_keras, keras_classes, setting_key
from tf_retracing.recorder.captures.reads import Reads


class AssignmentWatch:
    """Hooks `__setattr__` on the Keras classes whose settings a trace has read."""

    def __init__(self) -> None:
        self._live: weakref.WeakValueDictionary[int, Reads] = weakref.WeakValueDictionary()
        self._names: set[str] = set()
        self._hooked: dict[type, Any] = {}  # Each hooked class, with its own earlier __setattr__, if any.

    def watch(self, reads: Reads) -> None:
        """Watch a trace's settings. Any that changes joins the reads that are checked before each run."""
        if reads.settings:
            self._live[id(reads)] = reads
        for setting in reads.settings.values():
            name = setting.name.rpartition(".")[2]
            self._names.update((name, f"_{name}"))
            # Only Keras's own class is hooked, since a user's class may be pickled with its methods.
            for kind in keras_classes(type(setting.route.start()))[:1]:
                if kind not in self._hooked:
                    self._hook(kind)

    def close(self) -> None:
        """Restore every hooked class."""
        while self._hooked:
            kind, original = self._hooked.popitem()
            if original:
                kind.__setattr__ = original  # type: ignore[method-assign]
            else:
                del kind.__setattr__

    def _hook(self, kind: Any) -> None:
        original = self._hooked.setdefault(kind, vars(kind).get("__setattr__"))
        names = self._names

        def assign_and_note(owner: Any, name: str, value: object) -> None:
            if original:
                original(owner, name, value)
            else:
                super(kind, owner).__setattr__(name, value)
            if name in names:
                with contextlib.suppress(Exception):
                    self._assigned(owner, name, sys._getframe(1))

        kind.__setattr__ = assign_and_note

    def _assigned(self, owner: object, name: str, assigner: FrameType) -> None:
        # Keras's own assignments are ignored, since Keras knows when it needs a new graph. A call from this
        # module comes from the hook on a subclass, which handles the assignment itself.
        if is_keras(assigner) or assigner.f_globals is globals():
            return
        key = setting_key(owner, name)
        for reads in list(self._live.values()):
            setting = reads.settings.get(key)
            if setting and setting.change() is not None:
                setting.site = next(filter(None, map(users_site, outwards(assigner))), None)
                reads.append(reads.settings.pop(key))
