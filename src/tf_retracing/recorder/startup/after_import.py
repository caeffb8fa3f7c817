"""Act as soon as a module has been imported, without being the one to import it.

Programs set environment variables that TensorFlow reads once, on import.
"""

import sys

TYPE_CHECKING = False  # Importing typing would be most of this module's cost.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class AfterImport:
    """Calls `action` now if the module is imported, or else once it is."""

    def __init__(self, name: str, action: "Callable[[], None]") -> None:
        self._name, self._action = name, action
        if name in sys.modules:
            action()
        else:
            sys.meta_path.insert(0, self)

    def retire(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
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
            execute(module)
            if self in sys.meta_path:
                self.retire()
                self._action()

        loader.exec_module = execute_then_act
