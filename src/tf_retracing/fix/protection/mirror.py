"""A copy of the project's small files with links to the rest, while the system refuses writes elsewhere."""

import contextlib
import os
import re
import shutil
import stat
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from tf_retracing.fix.protection.folders import Folders
from tf_retracing.fix.protection.method import Protection, Written, files_under

COPIED_BYTES = 200_000_000  # The smallest files are copied, up to this much in all.
MAX_ENTRIES = 20_000  # Past that, a folder is linked as a whole.
REFUSED = re.compile("Permission denied|Operation not permitted|Read-only file system|Invalid cross-device")
_MAY_HOLD_PATHS = (".py", ".sh", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".json", ".env", ".gin")
_LINKED_FOLDERS = (".git", "node_modules", "site-packages")


class Mirror(Protection):
    promise = "in a copy of your project's folder"

    def __init__(self, folders: Folders, needed: frozenset[Path] = frozenset()) -> None:
        super().__init__(folders)
        self._needed = needed  # Copied whatever their size, since the program was seen to write to them.
        self._root = folders.scratch / "copy"
        self._linked: list[Path] = []
        self._states: dict[Path, tuple[int, ...]] = {}

    def prepare(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        self._emptied(self._root.name)
        self._lay_out()
        self._states = {path: _state(path) for path in files_under(self._root)}
        moved = {name: value if name == "PATH" else self._moved(value) for name, value in environment.items()}
        # An editable install would otherwise be imported from the real folder.
        editable = [
            self._moved(each)
            for each in sys.path[1:]
            if "-packages" not in each and self._moved(each) != each
        ]
        if editable:
            moved["PYTHONPATH"] = os.pathsep.join(filter(None, [moved.get("PYTHONPATH"), *editable]))
        words = [command[0], *map(self._moved, command[1:])]
        confined = self._confined({"directory": self.seen_as(Path.cwd())}, words)
        return confined, self._with_temporary(moved)

    def written(self) -> Written:
        now = {path: _state(path) for path in files_under(self._root)}
        found: dict[Path, Path | None] = {path: None for path in self._states if path not in now}
        for path, state in now.items():
            if state != self._states.get(path) and path.is_file() and not path.is_symlink():
                found[path] = path
        return {"/" / path.relative_to(self._root): copy for path, copy in found.items()}

    def seen_as(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def with_real_paths(self, text: bytes) -> bytes:
        return text.replace(os.fsencode(self._root), b"")

    def remedy(self, errors: str) -> Protection | None:
        refusals = [line for line in errors.splitlines() if REFUSED.search(line)]
        words = {word for line in refusals for word in re.split(r"""[\s'"/,;:]+""", line)}
        named = {path for path in self._linked if path.name in words} - self._needed
        return Mirror(self.folders, self._needed | named) if named else None

    def with_private_paths(self, text: bytes) -> bytes:
        for project in (os.fsencode(each) for each in self.folders.projects if each != Path("/")):
            pattern = rb"(?<![\w./~-])" + re.escape(project) + rb"(?![\w.-])"
            text = re.sub(pattern, lambda found: os.fsencode(self._root) + found[0], text)
        return text

    def _moved(self, text: str) -> str:
        return os.fsdecode(self.with_private_paths(os.fsencode(text)))

    def _copy(self, path: Path) -> None:
        copy = self.seen_as(path)
        shutil.copyfile(path, copy)
        if path.name.endswith(_MAY_HOLD_PATHS):
            copy.write_bytes(self.with_private_paths(copy.read_bytes()))
        shutil.copystat(path, copy)

    def _lay_out(self) -> None:
        self._linked = []
        for project in self.folders.projects:
            self.seen_as(project).mkdir(parents=True, exist_ok=True)
        for parent in {parent for project in self.folders.projects for parent in project.parents}:
            for path in _entries(parent):  # For paths such as ../data.
                if not os.path.lexists(self.seen_as(path)):
                    self.seen_as(path).symlink_to(path)
        copied = 0
        for size, path in sorted(self._make_folders()):
            copied += size
            if (copied <= COPIED_BYTES or path in self._needed) and os.access(path, os.R_OK):
                self._copy(path)
            else:
                self._link(path)

    def _make_folders(self) -> list[tuple[int, Path]]:
        """Returns the regular files in them, with their sizes."""
        files, count = [], 0
        waiting = deque(path for project in self.folders.projects for path in _entries(project))
        while waiting:
            path = waiting.popleft()
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode):
                    self.seen_as(path).symlink_to(self._moved(str(path.readlink())))
                elif stat.S_ISREG(status.st_mode):
                    files.append((status.st_size, path))
                elif (
                    not stat.S_ISDIR(status.st_mode)
                    or self._stays_whole(path)
                    or (count + len(inside := _entries(path)) > MAX_ENTRIES and path not in self._needed)
                ):
                    self._link(path)
                else:
                    self.seen_as(path).mkdir()
                    count += len(inside)
                    waiting.extend(inside)
        return files

    def _stays_whole(self, folder: Path) -> bool:
        is_environment = os.path.lexists(folder / "pyvenv.cfg")
        is_system = folder.parent == Path("/") and folder.is_mount()  # The project may be all of /.
        return is_environment or is_system or folder.name in _LINKED_FOLDERS or folder == self.folders.scratch

    def _link(self, path: Path) -> None:
        self.seen_as(path).symlink_to(path)
        self._linked.append(path)


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _state(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns
