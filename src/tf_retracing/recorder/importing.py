"""Act as soon as TensorFlow has been imported, without being the one to import it.

Programs set environment variables that TensorFlow reads once, on import.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextlib.contextmanager
def once_tensorflow_is_imported(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` now if TensorFlow is imported, or else when the block imports it."""
    if "tensorflow" in sys.modules:
        action()
        yield
        return
    finder = _Finder(action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.retire()


class _Finder:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def retire(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "tensorflow":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            execute(module)
            if self in sys.meta_path:
                self.retire()
                self._action()

        loader.exec_module = execute_then_act
