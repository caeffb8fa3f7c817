"""Lists the TensorFlow versions that have a lock file in envs/, and builds environments for them."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version
from tools.paths import ENVS
from tools.pythons import find_python

NIGHTLY = "nightly"
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Version:
    """A TensorFlow release, with the Python and the lock file that it is installed from."""

    tensorflow: str
    python: str
    lock: Path

    @property
    def asv_environment(self) -> str:
        """Return the name that asv gives this version's environment."""
        return f"uv-py{self.python}-TF{self.tensorflow}"

    @property
    def own_environment(self) -> Path:
        """Return the folder of this version's environment for work outside asv, such as tests."""
        return Path(f".tools/tf-{self.tensorflow}")

    @classmethod
    def from_lock(cls, lock: Path) -> "Version":
        """Read the versions of TensorFlow and Python from a lock file's first line."""
        header = re.match(r"# TensorFlow (\S+) on Python (\d+\.\d+)", lock.read_text(encoding="utf-8"))
        if header is None:
            raise UsageError(f"{lock} has lost its first line. Write it again with: make lock TF={lock.stem}")
        return cls(header[1], header[2], lock)


def known_versions() -> list[Version]:
    """Return the releases that have a lock file, oldest first."""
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


def locked_keras(tensorflow: str) -> str | None:
    """Return the Keras that a version's lock file pins, if any. Results without times don't record it."""
    lock = ENVS / f"{tensorflow}.txt"
    pins = lock.read_text(encoding="utf-8") if lock.exists() else ""
    found = re.search(r"^keras==(\S+)", pins, re.MULTILINE)
    return found[1] if found else None


def require_python(version: Version) -> Path:
    """Return the Python that a version needs, or raise UsageError if it isn't installed."""
    python = find_python(version.python)
    if python is None:
        raise UsageError(
            f"TensorFlow {version.tensorflow} needs Python {version.python}, which is not installed."
        )
    return python


def last_with_keras_2() -> Version:
    """Return the last TensorFlow whose `tf.keras` is Keras 2."""
    return find_version("2.15")


def packages_python() -> Path:
    """Build the environment in which published packages are tested, and return its Python."""
    return locked_python(
        Version.from_lock(ROOT / "tests/packages/requirements.txt"), ROOT / ".tools/packages"
    )


def locked_python(version: Version, folder: Path, *extras: str) -> Path:
    """Build an environment from a lock file, any extra packages and the working tree. Return its Python."""
    install = ["uv", "pip", "install", "--quiet", f"--python={folder}", "--compile-bytecode"]
    for command in (
        ["uv", "venv", "--quiet", "--allow-existing", f"--python={require_python(version)}", str(folder)],
        *([[*install, *extras]] if extras else []),
        # The lock goes last, so that its pins win.
        [*install, "--no-deps", f"--requirements={version.lock}", f"--editable={ROOT}"],
    ):
        subprocess.run(command, check=True)
    return folder.absolute() / "bin/python"
