"""Runs the program on Linux's overlay mounts, where it sees its usual paths and its writes go elsewhere."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from tf_retracing.fix.protection.folders import SHARED_MEMORY, Folders, is_in
from tf_retracing.fix.protection.method import Invocation, Protection, Written, files_under
from tf_retracing.fix.protection.mirror import Mirror

# /run holds services' sockets, which can't be reached through an overlay.
_LEFT_ALONE = (Path("/dev"), Path("/proc"), Path("/sys"), Path("/run"))
# Without root, an overlay can't rename a folder, nor change a file of another user or group.
_OWN_ERRORS = re.compile("Invalid cross-device link|Value too large for defined data type")


class Overlay(Protection):
    """Protects files by covering every folder that it can with an overlay, and making the rest read-only."""

    def __init__(self, folders: Folders) -> None:
        super().__init__(folders)
        mounts = [Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)]
        holders = {parent for mount in mounts for parent in mount.parents}
        self._lowers = [*_coverable(Path("/"), holders), *filter(Path.is_dir, [SHARED_MEMORY])]
        self._caches = [folder for cache in folders.caches for folder in _coverable(cache, holders)]
        self._layers = folders.scratch / "layers"

    def prepare(self, command: Sequence[str], environment: Mapping[str, str]) -> Invocation:
        """Empty the overlays, apart from those of the caches, and return a command that mounts them."""
        self._emptied(self._layers.name)
        required = list(self.folders.projects)
        if is_in(self.folders.temporary, self._lowers):
            required.append(self.folders.temporary)
        else:  # The temporary folder has a mount inside it, so it stays read-only and the run gets another.
            environment = {**environment, "TMPDIR": str(self._emptied("tmp"))}
        # Each folder to cover, with the folder in the scratch folder that takes its writes.
        overlays = [(lower, f"layers/upper-{index}") for index, lower in enumerate(self._lowers)]
        overlays += [(cache, f"cache-{index}") for index, cache in enumerate(self._caches)]
        return self._confined({"overlays": overlays, "required": required}, command), environment

    def written(self) -> Written:
        """Return the files in the overlays' upper layers, which take a run's writes."""
        found: Written = {}
        for index, lower in enumerate(self._lowers):
            upper = self._layers / f"upper-{index}"
            for path in files_under(upper):
                if not path.is_symlink() and (path.is_file() or path.is_char_device()):
                    # An overlay marks a deleted file with a character device.
                    found[lower / path.relative_to(upper)] = path if path.is_file() else None
        return found

    def fallback_for(self, errors: str) -> Protection | None:
        """Return the copy if a run's errors are ones that an overlay causes."""
        return Mirror(self.folders) if _OWN_ERRORS.search(errors) else None


def _coverable(folder: Path, holders: set[Path]) -> Iterator[Path]:
    """Yield the folder, or else its largest subfolders that have no mount inside for an overlay to hide."""
    if folder not in holders:
        yield folder
        return
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False) and Path(entry.path) not in _LEFT_ALONE:
                yield from _coverable(Path(entry.path), holders)
