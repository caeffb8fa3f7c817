"""Builds a private stand-in for a folder: real subfolders, copies of small files, and links to the rest."""

import contextlib
import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

SCRATCH_PREFIX = "tf-retracing-fix-"
_LINKED_FOLDERS = (".git", "node_modules", "site-packages")


class CopyLimits(NamedTuple):
    """How much of a folder is copied. The rest is linked."""

    copied_bytes: int  # The smallest files are copied, up to this much in all.
    entries: int  # Past this many files and folders, a folder is linked as a whole.


class StandInTree:
    """Builds stand-ins under one root. The `needed` paths are copied whatever their size."""

    def __init__(
        self,
        root: Path,
        needed: Collection[Path],
        copy: Callable[[Path, Path], None],
        redirect: Callable[[str], str],
    ) -> None:
        self._root, self._needed, self._copy, self._redirect = root, needed, copy, redirect
        self.linked: list[Path] = []

    def stand_in(self, path: Path) -> Path:
        """Return the path that stands in for a real one."""
        return self._root / path.relative_to("/")

    def fill(self, folder: Path, limits: CopyLimits) -> None:
        """Give a folder's stand-in everything that it doesn't have yet."""
        self.stand_in(folder).mkdir(parents=True, exist_ok=True)
        copied = 0
        for size, path in sorted(self._make_folders(folder, limits)):
            copied += size
            if (copied <= limits.copied_bytes or path in self._needed) and os.access(path, os.R_OK):
                with contextlib.suppress(FileNotFoundError):  # Other programs use the temporary folder too.
                    self._copy(path, self.stand_in(path))
                    shutil.copystat(path, self.stand_in(path))
            else:
                self._link(path)

    def link_entries(self, folder: Path) -> None:
        """Link whatever a folder's stand-in doesn't have yet."""
        for path in self._missing_entries(folder):
            self._link(path)

    def _make_folders(self, top: Path, limits: CopyLimits) -> list[tuple[int, Path]]:
        """Make the subfolders and links, nearest the top first. Return the files, with their sizes."""
        files, count = [], 0
        waiting = deque(self._missing_entries(top))
        while waiting:
            path = waiting.popleft()
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = path.lstat()
                if stat.S_ISREG(status.st_mode):
                    files.append((status.st_size, path))
                elif stat.S_ISLNK(status.st_mode):
                    self.stand_in(path).symlink_to(self._redirect(str(path.readlink())))
                elif not stat.S_ISDIR(status.st_mode) or self._stays_whole(path):
                    self._link(path)
                else:
                    inside = self._missing_entries(path)
                    if count + len(inside) > limits.entries and path not in self._needed:
                        self._link(path)
                        continue
                    self.stand_in(path).mkdir()
                    count += len(inside)
                    waiting.extend(inside)
        return files

    def _stays_whole(self, folder: Path) -> bool:
        """Return whether a folder is always linked whole, as a virtual environment or .git is."""
        is_environment = os.path.lexists(folder / "pyvenv.cfg") or folder.name in _LINKED_FOLDERS
        is_system = folder.parent == Path("/") and folder.is_mount()  # The project may be all of /.
        is_scratch = folder.name.startswith(SCRATCH_PREFIX) or folder == self._root.parent
        return (is_environment and not Path.cwd().is_relative_to(folder)) or is_system or is_scratch

    def _missing_entries(self, folder: Path) -> list[Path]:
        try:
            return [path for path in folder.iterdir() if not os.path.lexists(self.stand_in(path))]
        except OSError:
            return []

    def _link(self, path: Path) -> None:
        self.stand_in(path).symlink_to(path)
        self.linked.append(path)
