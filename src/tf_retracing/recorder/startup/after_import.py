"""Runs an action as soon as the program has imported a module.

The recorder can't import TensorFlow first, since programs set environment variables that it reads on import.
"""

import sys
import time

TYPE_CHECKING = False  # Importing typing would be most of this module's cost.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class AfterImport:
    """Calls `action` now if the module is imported, or else once it is."""

    def __init__(self, name: str, action: "Callable[[], None]") -> None:
        self._name, self._action = name, action
        self.began: float | None = None  # When the import began, if that was seen.
        if name in sys.modules:
            action()
        else:
            sys.meta_path.insert(0, self)

    def retire(self) -> None:
        """Stop waiting for the import."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        """Find the module with the other finders, and make its loader call the action afterwards."""
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: "Any") -> None:
        execute = loader.exec_module

        def execute_then_act(module: "Any") -> None:
            vars(loader).pop("exec_module", None)
            self.began = time.time()
            execute(module)
            if self in sys.meta_path:
                self.retire()
                self._action()

        loader.exec_module = execute_then_act


class ImportTimer:
    """Times the imports of TensorFlow and Keras, which begin before the recorder exists."""

    def __init__(self) -> None:
        self._listener: Callable[[str, float, float], None] | None = None
        self._finished: list[tuple[str, float, float]] = []
        self._hooks: dict[str, AfterImport] = {}
        for name in ("tensorflow", "keras", "tf_keras"):
            if name not in sys.modules:
                self._hooks[name] = AfterImport(name, lambda name=name: self._finish(name))  # type: ignore[misc]

    def report_to(self, listener: "Callable[[str, float, float], None]") -> None:
        """Tell a listener the name, the start and the end of each import, past or to come."""
        self._listener = listener
        while self._finished:
            listener(*self._finished.pop())

    def retire(self) -> None:
        """Stop waiting for imports."""
        for hook in self._hooks.values():
            hook.retire()

    def _finish(self, name: str) -> None:
        self._finished.append((name, self._hooks[name].began or time.time(), time.time()))
        if self._listener:
            self.report_to(self._listener)
