"""Runs the program in a private copy of its folders, while the system refuses a write anywhere else."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tf_retracing.fix.protection.folders import Folders, is_in
from tf_retracing.fix.protection.layout import CopyLimits, StandInTree
from tf_retracing.fix.protection.method import Invocation, Protection, Written, files_under

PROJECT_BYTES, OTHER_BYTES = 200_000_000, 10_000_000
PROJECT = CopyLimits(PROJECT_BYTES, entries=100_000)
CACHE = CopyLimits(OTHER_BYTES, entries=100_000)
TEMPORARY = CopyLimits(OTHER_BYTES, entries=10_000)
_REFUSED = re.compile(
    "Permission denied|Operation not permitted|Read-only file system|Invalid cross-device|Value too large for"
)
_MAY_HOLD_PATHS = (".py", ".sh", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".json", ".env", ".gin")
# An absolute path that starts a quoted string or a word, and isn't being appended to something.
_SPELLED_PATH = re.compile(rb"""(?<=["'])(?<!\+ ["'])(?<!\+["'])/[^"'{%\n]*|(?<=[\s=])/[^\s"'{]*""")


class Mirror(Protection):
    """Protects files with a copy of the small ones and links to the rest. The docs call this "the copy"."""

    def __init__(self, folders: Folders) -> None:
        super().__init__(folders)
        self._root = folders.scratch / "copy"
        self._private = (*folders.projects, folders.temporary, *folders.caches)
        self._spelled: set[bytes] = set()  # Every path into those folders that a copied file spells out.
        # The next two sets grow when a run fails on a refused write.
        self._redirected: set[bytes] = (
            set()
        )  # The spelled-out paths that are rewritten to lead into the copy.
        self._needed = {Path.cwd(), *Path.cwd().parents}  # These are copied whatever their size.
        self._caches = StandInTree(folders.scratch / "cache-copies", self._needed, self._copy, self._moved)
        self._files = StandInTree(self._root, self._needed, self._copy, self._moved)
        self._states: dict[Path, tuple[int, ...]] = {}  # Each file of the copy, as it was before the run.

    def prepare(self, command: Sequence[str], environment: Mapping[str, str]) -> Invocation:
        """Make a fresh copy, and point the command, its working folder and its environment into it."""
        self._lay_out()
        self._states = {path: _state(path) for path in files_under(self._root)}
        moved = {name: value if name == "PATH" else self._moved(value) for name, value in environment.items()}
        alias = self._root.with_name("t")  # The path of a socket, such as multiprocessing's, must be short.
        alias.unlink(missing_ok=True)
        alias.symlink_to(self.seen_as(self.folders.temporary))
        moved |= {"HOME": str(self.seen_as(_home())), "TMPDIR": str(alias)}
        # An editable install would otherwise be imported from the real folder.
        editable = (path for path in sys.path[1:] if "-packages" not in path)
        editable = (self._moved(path) for path in editable if is_in(Path(path), self.folders.projects))
        moved["PYTHONPATH"] = os.pathsep.join(filter(None, [moved.get("PYTHONPATH"), *editable]))
        words = [command[0], *map(self._moved, command[1:])]
        return self._confined({"directory": self.seen_as(Path.cwd())}, words), moved

    def written(self) -> Written:
        """Return the files of the copy that the last run made, changed or deleted."""
        now = {path: _state(path) for path in files_under(self._root)}
        found: dict[Path, Path | None] = {path: None for path in self._states if path not in now}
        for path, state in now.items():
            if state != self._states.get(path) and path.is_file() and not path.is_symlink():
                found[path] = path
        return {"/" / path.relative_to(self._root): copy for path, copy in found.items()}

    def seen_as(self, path: Path) -> Path:
        """Return a file's path in the copy."""
        return self._files.stand_in(path)

    def with_real_paths(self, text: bytes) -> bytes:
        """Remove the copy's root from every path in a text."""
        return text.replace(os.fsencode(self._root), b"")

    def with_private_paths(self, text: bytes) -> bytes:
        """Rewrite the spelled-out paths that have to lead into the copy, and remember the others."""

        def redirected(found: re.Match[bytes]) -> bytes:
            if not self._is_private(os.fsdecode(found[0])):
                return found[0]
            self._spelled.add(found[0])
            return os.fsencode(self._root) + found[0] if found[0] in self._redirected else found[0]

        return _SPELLED_PATH.sub(redirected, text)

    def fallback_for(self, errors: str) -> Protection | None:
        """Copy or redirect whatever a run failed to write, and return this protection if that changed it."""
        refusals = "\n".join(line for line in errors.splitlines() if _REFUSED.search(line))
        linked = (*self._files.linked, *self._caches.linked)
        needed = {path for path in linked if _mentions_name(refusals, path) and is_in(path, self._private)}
        needed -= self._needed
        untried = self._spelled - self._redirected
        named = {path for path in untried if _mentions_path(refusals, path)}
        if refusals and not (needed or named):  # Some errors give only the last part of a path.
            named = untried
        self._needed |= needed
        self._redirected |= named
        for path in needed.intersection(self._caches.linked):
            self._caches.stand_in(path).unlink(missing_ok=True)
            self._caches.fill(path.parent, CACHE)
        return self if needed or named else None

    def _lay_out(self) -> None:
        """Make every stand-in afresh, except those of the caches. Inner folders come first."""
        self._emptied(self._root.name)
        self._files.linked.clear()
        for cache in self.folders.caches:
            if not self._caches.stand_in(cache).exists():
                self._caches.fill(cache, CACHE)
            self.seen_as(cache).parent.mkdir(parents=True, exist_ok=True)
            self.seen_as(cache).symlink_to(self._caches.stand_in(cache))
        self.seen_as(_home()).mkdir(parents=True, exist_ok=True)
        limits_by_folder = {
            self.folders.temporary: TEMPORARY,
            **dict.fromkeys(self.folders.projects, PROJECT),
        }
        # Home and the parents of these folders need stand-ins too. Only those inside one are copied.
        holders = {_home(), *(parent for folder in (*self._private, _home()) for parent in folder.parents)}
        for folder in sorted({*limits_by_folder, *holders}, key=lambda path: -len(path.parts)):
            outer = [limits for top, limits in limits_by_folder.items() if folder.is_relative_to(top)]
            if outer:
                self._files.fill(folder, max(outer))
            else:
                self._files.link_entries(folder)  # For paths such as ../data and ~/.netrc.

    def _is_private(self, path: str) -> bool:
        is_outside_scratch = not is_in(Path(path), [self.folders.scratch])
        return is_outside_scratch and is_in(Path(path), (top for top in self._private if top != Path("/")))

    def _moved(self, text: str) -> str:
        """Redirect an argument or a variable that is a path, a list of paths, `name=path` or a URL."""

        def moved(part: str) -> str:
            real = os.path.realpath(part) if part.startswith("/") and part != "/" else part
            if not self._is_private(real):
                return part
            return f"{self._root}{part if self._is_private(part) else real}"

        return "".join(map(moved, re.split("([=:]/*(?=/))", text)))

    def _copy(self, path: Path, copy: Path) -> None:
        shutil.copyfile(path, copy)
        if path.name.endswith(_MAY_HOLD_PATHS) and is_in(path, self.folders.projects):
            copy.write_bytes(self.with_private_paths(copy.read_bytes()))


def _mentions_path(errors: str, path: bytes) -> bool:
    """Return whether some refused path starts with the one given."""
    return re.search(rf"(?<![\w./~-]){re.escape(os.fsdecode(path))}", errors) is not None


def _mentions_name(errors: str, path: Path) -> bool:
    """Return whether a file's or folder's name is part of some refused path."""
    return path.name in errors and bool(re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", errors))


def _home() -> Path:
    return Path.home().resolve()


def _state(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns
