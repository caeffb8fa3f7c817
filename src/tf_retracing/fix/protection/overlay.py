"""Linux's overlay mounts, in a namespace of the run's own: it sees its usual paths, and nothing is copied."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from tf_retracing.fix.protection.folders import Folders
from tf_retracing.fix.protection.method import Protection, Written, files_under
from tf_retracing.fix.protection.mirror import Mirror

# /run holds services' sockets, which can't be reached through an overlay.
_LEFT_ALONE = (Path("/dev"), Path("/proc"), Path("/sys"), Path("/run"))
# Without root, an overlay can't rename a folder, nor change a file of another user or group.
_OWN_ERRORS = re.compile("Invalid cross-device link|Value too large for defined data type")


class Overlay(Protection):
    promise = "and keeps what it writes away from your files"

    def __init__(self, folders: Folders) -> None:
        super().__init__(folders)
        mounts = [Path(each.mountpoint) for each in psutil.disk_partitions(all=True)]
        holders = {parent for mount in mounts for parent in mount.parents}
        self._lowers = list(_coverable(Path("/"), holders, {*_LEFT_ALONE, *folders.shared()}))
        self._layers = folders.scratch / "layers"

    def prepare(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[Sequence[str], Mapping[str, str]]:
        self._emptied(self._layers.name)
        plan = {"overlays": self._lowers, "layers": self._layers, "projects": self.folders.projects}
        return self._confined(plan, command), self._with_temporary(environment)

    def written(self) -> Written:
        found: Written = {}
        for index, lower in enumerate(self._lowers):
            upper = self._layers / f"upper-{index}"
            for path in files_under(upper):
                if not path.is_symlink() and (path.is_file() or path.is_char_device()):
                    # An overlay marks a deleted file with a device.
                    found[lower / path.relative_to(upper)] = path if path.is_file() else None
        return found

    def remedy(self, errors: str) -> Protection | None:
        return Mirror(self.folders) if _OWN_ERRORS.search(errors) else None


def _coverable(folder: Path, holders: set[Path], left_alone: set[Path]) -> Iterator[Path]:
    """The largest folders that have no mount inside them, which an overlay would hide."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            path = Path(entry.path)
            if path in left_alone or not entry.is_dir(follow_symlinks=False):
                continue
            if path in holders:
                yield from _coverable(path, holders, left_alone)
            elif os.access(path, os.X_OK):
                yield path
