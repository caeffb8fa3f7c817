"""What every way of protecting files offers. This class itself protects nothing, and serves --in-place."""

import contextlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tf_retracing.fix.protection.folders import Folders

Written = dict[Path, Path | None]  # For each file that a run changed, its private copy, or None if deleted.
REFUSED = re.compile(
    "Permission denied|Operation not permitted|Read-only file system|Invalid cross-device|Value too large for"
)


class Protection:
    def __init__(self, folders: Folders) -> None:
        self.folders = folders

    def prepare(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        """Forgets the last run's writes, and returns how to start the next."""
        return command, environment

    def written(self) -> Written | None:
        """None if it can't be told."""
        return None

    def seen_as(self, path: Path) -> Path:
        """Where a run finds one of the user's files."""
        return path

    def with_private_paths(self, text: bytes) -> bytes:
        """Return a file's text, with any path that the run couldn't write to leading to a private place."""
        return text

    def with_real_paths(self, text: bytes) -> bytes:
        return text

    def remedy(self, errors: str) -> "Protection | None":
        """Another way to try, if a run that failed with these errors may have failed for this one."""
        return None

    def _emptied(self, name: str) -> Path:
        folder = self.folders.scratch / name
        remove_tree(folder)
        folder.mkdir()
        return folder

    def _confined(self, plan: Mapping[str, object], command: Sequence[str]) -> list[str]:
        path = self.folders.scratch / "plan.json"
        path.write_text(json.dumps({**plan, "scratch": self.folders.scratch}, default=str))
        return [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py")), str(path), *command]


def remove_tree(folder: Path) -> None:
    """Even if a run, or the overlay itself, has left folders in it that can't be entered."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with contextlib.suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def files_under(folder: Path) -> Iterator[Path]:
    """Links to folders aren't followed."""
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
