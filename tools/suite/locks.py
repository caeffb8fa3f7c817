"""Writes the lock files in envs/."""

import re
import subprocess
from datetime import date, timedelta

from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tf_retracing.versions import OLDEST_TENSORFLOW, minor_version
from tools.environments import NIGHTLY, Version, known_versions
from tools.paths import ENVS

# A release is locked with the Keras, NumPy and the rest that its users got in its first two weeks.
SETTLING_TIME = timedelta(days=14)
# tensorflow-cpu is a third of the download, but has no ARM or macOS wheels.
HAS_CPU_WHEEL = "sys_platform == 'linux' and platform_machine == 'x86_64'"
NO_CPU_WHEEL = "sys_platform != 'linux' or platform_machine != 'x86_64'"
# On ARM, these releases' `tensorflow` is an empty wheel, and the resolver misses the real one.
LINUX_ARM_WHEEL = "tensorflow-cpu-aws=={}; platform_machine == 'aarch64' and sys_platform == 'linux'"
MACOS_ARM_WHEEL = "tensorflow-macos=={}; platform_machine == 'arm64' and sys_platform == 'darwin'"
ARM_WHEELS = {LINUX_ARM_WHEEL: ("2.12", "2.13", "2.14", "2.15"), MACOS_ARM_WHEEL: ("2.13", "2.14")}
HARNESS = {"asv-runner": "0.3.2", "psutil": "7.0.0"}


def lock_release(wanted: str) -> Version:
    """Lock the last patch of a minor version such as '2.23', replacing any earlier patch's lock."""
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", wanted) or minor_version(wanted) < OLDEST_TENSORFLOW:
        raise UsageError(f"{wanted!r} is not a TensorFlow version from 2.11 on, such as 2.22.")
    python = "3.10" if minor_version(wanted) < (2, 12) else "3.11"
    release, released_on = _published(f"tensorflow=={wanted}.*", python, "--universal")
    requirements = [f"tensorflow-cpu=={release}; {HAS_CPU_WHEEL}", f"tensorflow=={release}; {NO_CPU_WHEEL}"]
    minor = release.rpartition(".")[0]
    requirements += [wheel.format(release) for wheel, releases in ARM_WHEELS.items() if minor in releases]
    options = ["--universal", f"--excludes={ENVS / 'excluded.txt'}"]
    options += [f"--exclude-newer={released_on + SETTLING_TIME}T00:00:00Z"]
    options += [f"--exclude-newer-package={package}=false" for package in HARNESS]
    earlier = [
        old.lock for old in known_versions() if minor_version(old.tensorflow) == minor_version(release)
    ]
    version = _write(Version(release, python, ENVS / f"{release}.txt"), requirements, options)
    for lock in set(earlier) - {version.lock}:
        lock.unlink()
    return version


def lock_nightly() -> Version:
    """Lock the latest tf-nightly that has a wheel for this platform, in a file that git ignores."""
    build, _ = _published("tf-nightly", "3.11", "--prerelease=allow")
    version = Version(build, "3.11", ENVS / f"{NIGHTLY}.txt")
    return _write(version, [f"tf-nightly=={build}", "keras-nightly>=3.dev0"], [])


def lock_development() -> None:
    """Lock the tools of `make` on top of the newest release."""
    newest = known_versions()[-1]
    pins = _compile([newest.lock.read_text()], newest.python, "--universal", "--group=dev")
    write_atomically(ENVS / "dev.txt", "# The environment of `make`. Written by `make lock`.\n" + pins)


def unlocked_release() -> str | None:
    """Return the newest published release if it has no lock file, and otherwise None."""
    release, _ = _published("tensorflow", "3.11", "--universal")
    return None if any(version.tensorflow == release for version in known_versions()) else release


def _write(version: Version, requirements: list[str], options: list[str]) -> Version:
    harness = [f"{package}=={pin}" for package, pin in HARNESS.items()]
    header = f"# TensorFlow {version.tensorflow} on Python {version.python}. Written by `make lock`.\n"
    write_atomically(version.lock, header + _compile(requirements + harness, version.python, *options))
    return version


def _published(requirement: str, python: str, *options: str) -> tuple[str, date]:
    """Return the newest version that matches, and the day on which its first wheel was uploaded."""
    lock = _compile([requirement], python, "--no-deps", "--format=pylock.toml", *options)
    release = re.findall(r'^version = "(.+)"', lock, re.MULTILINE)[0]
    uploads = re.findall(r"upload-time = (\d{4}-\d\d-\d\d)", lock)
    return release, min(map(date.fromisoformat, uploads), default=date.today())


def _compile(requirements: list[str], python: str, *options: str) -> str:
    command = ["uv", "pip", "compile", "-", "--no-header", "--no-annotate", f"--python-version={python}"]
    done = subprocess.run([*command, *options], input="\n".join(requirements), capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"uv could not resolve {requirements[0].splitlines()[0]}:\n{done.stderr.strip()}")
    return done.stdout
