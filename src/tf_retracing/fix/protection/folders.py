"""Names the folders that a run is expected to write in: the project, the temporary folder and the caches."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.launch import Target

_CACHES = ("~/.cache", "~/.keras", "~/tensorflow_datasets", "~/.nv", "~/Library/Caches")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "KERAS_HOME", "HF_HOME", "TFHUB_CACHE_DIR", "TFDS_DATA_DIR")
_TEMPORARY_CACHES = ("tfhub_modules", ".keras")
SHARED_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Folders:
    """The folders that one `fix` command has to treat specially."""

    projects: tuple[Path, ...]  # The working folder and the script's, or the repositories that hold them.
    temporary: Path
    # A run's writes here are kept for the later runs, so that a dataset is downloaded only once.
    caches: tuple[Path, ...]
    scratch: Path  # The command's own temporary folder, which is the only one that a run really writes to.

    @staticmethod
    def of(target: Target, scratch: Path) -> "Folders":
        """Find the folders for a program."""
        projects, scratch = _projects(target), scratch.resolve()
        temporary = Path(tempfile.gettempdir()).resolve()
        names = [*_CACHES, *filter(None, map(os.getenv, _CACHE_VARIABLES))]
        paths = [Path(name).expanduser().resolve() for name in names]
        paths += [temporary / name for name in _TEMPORARY_CACHES]
        caches = (path for path in paths if not any(is_in(other, [path]) for other in (*projects, scratch)))
        return Folders(projects, temporary, outermost(caches), scratch)

    def holds_results(self, path: Path) -> bool:
        """Return whether a written file is compared between runs. Temporary files and downloads aren't."""
        holders = filter(path.is_relative_to, (self.temporary, SHARED_MEMORY, *self.projects))
        innermost = max(holders, key=lambda folder: len(folder.parts), default=None)
        is_temporary = innermost is not None and innermost not in self.projects
        return not (is_temporary or is_in(path, self.caches) or path.name.startswith("__autograph_generated"))


def is_in(path: Path, folders: Iterable[Path]) -> bool:
    """Return whether a path is one of the folders or lies inside one."""
    return any(map(path.is_relative_to, folders))


def outermost(folders: Iterable[Path]) -> tuple[Path, ...]:
    """Return the distinct folders that aren't inside another of them."""
    distinct = dict.fromkeys(folders)
    return tuple(folder for folder in distinct if not any(other in folder.parents for other in distinct))


def scratch_parent(target: Target) -> str:
    """Return a temporary folder outside the project, where SIGKILL leaves nothing among the user's files."""
    choices = [tempfile.gettempdir(), "/tmp", "/var/tmp"]
    outside = (choice for choice in choices if not is_in(Path(choice).resolve(), _projects(target)))
    return next((choice for choice in outside if os.access(choice, os.W_OK)), choices[0])


def _projects(target: Target) -> tuple[Path, ...]:
    starts = [Path.cwd()]
    if target.is_script:
        starts.append(Path(target.name).resolve().parent)
    return outermost(_repository(start) or start for start in starts)


def _repository(folder: Path) -> Path | None:
    """Return the git repository that holds a folder. One at the home folder doesn't count."""
    holders = (holder for holder in (folder, *folder.parents) if holder != Path.home())
    return next((holder for holder in holders if os.path.lexists(holder / ".git")), None)
