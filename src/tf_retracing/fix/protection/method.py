"""The interface of every way to protect files, and the helpers that they share."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tf_retracing.fix.protection.folders import Folders

Written = dict[Path, Path | None]  # For each file that a run changed, its private copy, or None if deleted.
Invocation = tuple[Sequence[str], Mapping[str, str]]  # A command, and its environment.


class Protection:
    """Keeps runs from changing the user's files. This base class protects nothing, and serves --in-place."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders

    def prepare(self, command: Sequence[str], environment: Mapping[str, str]) -> Invocation:
        """Forget the last run's writes, and return the command and environment for the next run."""
        return command, environment

    def written(self) -> Written | None:
        """Return the files that the last run changed, or None if this method can't tell."""
        return None

    def seen_as(self, path: Path) -> Path:
        """Return where a run finds one of the user's files."""
        return path

    def with_private_paths(self, text: bytes) -> bytes:
        """Return a file's text, in which each path that a run failed to write leads to a private place."""
        return text

    def with_real_paths(self, text: bytes) -> bytes:
        """Return a run's output with each private path turned back into the real one."""
        return text

    def fallback_for(self, errors: str) -> "Protection | None":
        """Return a protection to retry with, if this one may have caused a run's errors."""
        return None

    def _emptied(self, name: str) -> Path:
        folder = self.folders.scratch / name
        remove_tree(folder)
        folder.mkdir()
        return folder

    def _confined(self, settings: Mapping[str, object], command: Sequence[str]) -> list[str]:
        """Return a command that runs another through `confine.py`."""
        path = self.folders.scratch / "settings.json"
        path.write_text(json.dumps({**settings, "scratch": self.folders.scratch}, default=str))
        return [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py")), str(path), *command]


def remove_tree(folder: Path) -> None:
    """Delete a folder, including subfolders that can't be entered."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def files_under(folder: Path) -> Iterator[Path]:
    """Yield every file under a folder, without following links to folders."""
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
