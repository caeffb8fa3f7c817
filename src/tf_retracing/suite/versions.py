"""The TensorFlow versions that the suite knows: one for each lock file in envs/."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.errors import UsageError, minor_version

ENVS = Path("envs")
NIGHTLY = "nightly"


@dataclass(frozen=True)
class Version:
    tensorflow: str
    python: str
    lock: Path

    @property
    def asv_environment(self) -> str:
        return f"uv-py{self.python}-TF{self.tensorflow}"

    @classmethod
    def from_lock(cls, lock: Path) -> "Version":
        header = re.match(r"# TensorFlow (\S+) on Python (\d+\.\d+)", lock.read_text(encoding="utf-8"))
        if header is None:
            raise UsageError(f"{lock} has lost its first line. Write it again with: make lock TF={lock.stem}")
        return cls(header[1], header[2], lock)


def known_versions() -> list[Version]:
    """Oldest first."""
    versions = map(Version.from_lock, ENVS.glob("[0-9]*.txt"))
    return sorted(versions, key=lambda version: minor_version(version.tensorflow))


def find_version(name: str) -> Version:
    """Look up '2.18', '2.18.1', 'oldest' or 'newest'."""
    known = known_versions()
    if name in ("oldest", "newest") and known:
        return known[0 if name == "oldest" else -1]
    for version in known:
        if name in (version.tensorflow, version.tensorflow.rpartition(".")[0]):
            return version
    names = ", ".join(version.tensorflow.rpartition(".")[0] for version in known)
    raise UsageError(
        f"TensorFlow {name} has no lock file. Known versions: {names}, or all, oldest, newest, {NIGHTLY}. "
        "Add a release with: make lock TF=<version>"
    )


def find_python(version: Version) -> Path:
    """The interpreter that a version needs, including one that pyenv has installed but not activated."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for installed in sorted(pyenv.glob(f"versions/{version.python}.*/bin/python{version.python}")):
        return installed
    # Unlike `uv python find`, this downloads a missing Python where uv is allowed to.
    print_path = "import sys; print(sys._base_executable)"
    command = ["uv", "run", "--isolated", "--no-project", f"--python={version.python}"]
    command += ["python", "-c", print_path]
    found = subprocess.run(command, capture_output=True, text=True)
    if found.returncode == 0:
        return Path(found.stdout.strip())
    raise UsageError(
        f"TensorFlow {version.tensorflow} needs Python {version.python}, which is not installed."
    )
