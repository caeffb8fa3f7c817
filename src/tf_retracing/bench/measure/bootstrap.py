"""Starts a side in any Python: decides where imports come from, and then runs `server.py`.

That Python may lack tf-retracing, or hold another release of it, so this script uses only the standard
library.
"""

import json
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any


class PackageFinder:
    """An import hook that finds a few packages by folder, without exposing the packages beside them."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of a listed package, or None for any other name."""
        folder = self._folders.get(name)
        return spec_from_file_location(name, Path(folder, "__init__.py")) if folder else None


class ProjectFinder:
    """An import hook that redirects every import from the checkout to this side's copy, the tree."""

    def __init__(self, checkout: str, tree: str, bytecode: str) -> None:
        self._checkout, self._tree, self._bytecode = Path(checkout), Path(tree), bytecode

    def moved(self, location: str) -> str:
        """Return the tree's counterpart of a path in the checkout. Any other path is returned as it is."""
        path = Path(location).resolve()
        if not _is_in(self._checkout, path):
            return location
        return str(self._tree / path.relative_to(self._checkout))

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        """Let the other finders locate a module, such as an editable install's, and redirect the result."""
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return None
        places = list(spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else []))
        if self._tree != self._checkout and any(self.moved(place) != place for place in places):
            spec = self._in_the_tree(name, [Path(self.moved(place)) for place in places])
        if type(spec.loader) is SourceFileLoader and _is_in(self._tree, Path(str(spec.origin))):
            spec.loader = _LoaderWithOwnCache(name, str(spec.origin), self._bytecode)
        return spec

    def _in_the_tree(self, name: str, places: list[Path]) -> ModuleSpec:
        package = places[0] / "__init__.py"  # An editable install may give a package another folder's name.
        if package.exists():
            spec = spec_from_file_location(name, package)
        else:
            spec = PathFinder.find_spec(name, [str(place.parent) for place in places])
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec


class _LoaderWithOwnCache(SourceFileLoader):
    """A loader that keeps bytecode in the side's own folder.

    Nothing is then written into the checkout, and neither side gains from bytecode that the other lacks.
    """

    def __init__(self, name: str, path: str, cache: str) -> None:
        super().__init__(name, path)
        self._cache = cache

    def get_code(self, name: str) -> CodeType | None:
        usual, sys.pycache_prefix = sys.pycache_prefix, self._cache
        try:
            return super().get_code(name)
        finally:
            sys.pycache_prefix = usual


def _is_in(project: Path, path: Path) -> bool:
    """Return whether a path is the project's own, rather than part of an environment inside the project."""
    prefixes = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
    if any(project in prefix.parents and path.is_relative_to(prefix) for prefix in prefixes):
        return False
    return path.is_relative_to(project) and "site-packages" not in path.relative_to(project).parts


def main(settings: dict[str, Any]) -> None:
    """Install the import hooks that `Side` asked for, and run the server."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    sys.meta_path.insert(0, PackageFinder(settings["packages"]))
    sys.meta_path.append(PackageFinder(settings["fallback_packages"]))
    server = runpy.run_path(str(here / "server.py"))

    def enter_project() -> None:
        if project := settings["project"]:
            finder = ProjectFinder(project["checkout"], project["tree"], settings["bytecode"])
            sys.path[:] = [finder.moved(entry) for entry in [*project["roots"], *sys.path]]
            sys.meta_path.insert(0, finder)

    server["main"](enter_project)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
