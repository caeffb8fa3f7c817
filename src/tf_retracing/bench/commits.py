"""Asks git about the working directory, and copies commits out of it."""

import os
import subprocess
import tempfile
from pathlib import Path

from tf_retracing.errors import UsageError

_SUBMODULE = "160000"  # Git's file mode for a submodule.
_PHASE_HOOKS = "src/tf_retracing/recorder/phases.py"  # Every timed sample needs this module.


def git(*arguments: str | Path, folder: Path = Path(), variables: dict[str, str] | None = None) -> str:
    """Run git in a folder and return its output. Raise UsageError if it fails."""
    environment = {**os.environ, **(variables or {})}
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True)
    except FileNotFoundError:
        raise UsageError("This needs git, which is not installed.") from None
    if done.returncode:
        raise UsageError(f"git {' '.join(map(str, arguments))} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).strip()


def commit_of(name: str) -> str | None:
    """Return the hash of a branch, tag or other revision, or None if git can't resolve the name."""
    try:
        return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    except UsageError:
        return None


def checkout_root() -> Path | None:
    """Return the root of the checkout around the working directory, or None if there is none."""
    try:
        return Path(git("rev-parse", "--show-toplevel")).resolve()
    except UsageError:
        return None


def require_measurable(commit: str) -> None:
    """Raise UsageError if a commit of tf-retracing itself is too old for this release to measure."""
    if not git("ls-tree", "--full-tree", commit, _PHASE_HOOKS):
        raise UsageError(
            f"Commit {commit[:8]} is too old to measure, because it lacks {_PHASE_HOOKS}. Choose a later one."
        )


def listed(command: str, *arguments: str, folder: Path) -> list[str]:
    """Run a git command that lists entries, and return them without git's quoting of unusual names."""
    return [entry for entry in git(command, "-z", *arguments, folder=folder).split("\0") if entry]


def export(commit: str, tree: Path, checkout: Path = Path()) -> None:
    """Write a commit's files, and those of its submodules, without touching the checkout or its index."""
    with tempfile.TemporaryDirectory() as folder:
        own_index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git("read-tree", commit, folder=checkout, variables=own_index)
        git("checkout-index", "--all", f"--prefix={tree.absolute()}/", folder=checkout, variables=own_index)
    for entry in listed("ls-tree", "-r", commit, folder=checkout):
        mode, _, pinned, path = entry.split(maxsplit=3)
        if mode == _SUBMODULE and (checkout / path / ".git").exists():
            export(pinned, tree / path, checkout / path)
