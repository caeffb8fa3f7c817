"""Which folders are the project's, and which a run may really write in."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.launch import Target

# Every run would otherwise download its data sets and models again.
_CACHES = ("~/.cache", "~/.keras/datasets", "~/.keras/models", "~/.nv", "~/Library/Caches")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "TFHUB_CACHE_DIR", "TFDS_DATA_DIR")
_SYSTEM = ("/dev", "/dev/shm", "/proc")


@dataclass(frozen=True)
class Folders:
    projects: tuple[Path, ...]  # The working folder and the script's, or the repositories that hold them.
    scratch: Path  # This command's own.

    @staticmethod
    def of(target: Target, scratch: Path) -> "Folders":
        return Folders(_projects(target), scratch.resolve())

    @property
    def has_own_temporary(self) -> bool:
        """Whether the temporary folder can't be shared, since the project is in it or it in the project."""
        return self._touches_project(Path(tempfile.gettempdir()).resolve())

    def shared(self) -> list[Path]:
        """The folders in which a run's writes are real."""
        names = [tempfile.gettempdir(), *_CACHES, *filter(None, map(os.getenv, _CACHE_VARIABLES))]
        paths = [Path(name).expanduser().resolve() for name in names]
        usable = [each for each in paths if os.access(each, os.X_OK) and not self._touches_project(each)]
        return [*filter(Path.exists, map(Path, _SYSTEM)), *usable, self.scratch]

    def _touches_project(self, folder: Path) -> bool:
        return any(each.is_relative_to(folder) or folder.is_relative_to(each) for each in self.projects)


def scratch_parent(target: Target) -> str:
    """A temporary folder outside the project, where SIGKILL leaves nothing among the user's files."""
    choices = [tempfile.gettempdir(), "/tmp", "/var/tmp"]
    projects = _projects(target)
    outside = (each for each in choices if not any(map(Path(each).resolve().is_relative_to, projects)))
    return next((each for each in outside if os.access(each, os.W_OK)), choices[0])


def _projects(target: Target) -> tuple[Path, ...]:
    starts = [Path.cwd()]
    if target.is_script:
        starts.append(Path(target.name).resolve().parent)
    found = dict.fromkeys(_repository(start) or start for start in starts)
    return tuple(each for each in found if not any(other in each.parents for other in found))


def _repository(folder: Path) -> Path | None:
    holders = (each for each in (folder, *folder.parents) if each != Path.home())
    return next((each for each in holders if os.path.lexists(each / ".git")), None)
