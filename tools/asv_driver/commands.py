"""Runs `asv run` and `asv publish`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.bench.asv.adapter import ROUNDS_VARIABLE
from tf_retracing.bench.commits import git
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tools.environments import Version, require_python
from tools.paths import WORK
from tools.processes import IDENTITY, run_to_end

# asv files every result under a commit, so a download without history gets an empty one here.
_STAND_IN_REPOSITORY = WORK / "no-history"
# The launcher loads the plugin. asv itself would look for it beside the config, which here is a copy.
_ASV = [sys.executable, str(Path(__file__).with_name("launcher.py"))]


@dataclass(frozen=True)
class CommitOnVersion:
    """A target to measure: a commit on a TensorFlow version, or with no version the working tree."""

    commit: str
    version: Version | None

    def __str__(self) -> str:
        return (
            f"TensorFlow {self.version.tensorflow} at {self.commit[:8]}"
            if self.version
            else "the working tree"
        )


def working_tree() -> CommitOnVersion:
    """Return the target for the working tree in this environment."""
    repository = _repository()
    if not (repository / ".git").exists():
        git("init", "--quiet", repository)
        options = ["--quiet", "--allow-empty", "--no-gpg-sign"]
        git(*IDENTITY, "commit", *options, "-m", "A download", folder=repository)
    return CommitOnVersion(git("rev-parse", "HEAD", folder=repository), version=None)


def run(target: CommitOnVersion, selection: str, results: Path, *, machine: str, rounds: int) -> int:
    """Run the selected benchmarks, with `rounds` samples of any that are timed. Return asv's status."""
    # The optional benchmarks have to be discovered before `selection` can choose among them.
    environment = {**os.environ, "TF_RETRACING_FULL_SWEEP": "1", "TF_RETRACING_REAL": "1"}
    environment["TF_RETRACING_INSTRUCTIONS"] = "1"
    config = _write_config(WORK / "bench.conf.json", results, _settings_for(target))
    command = [*_ASV, "run", f"--config={config}", f"--machine={machine}", "--show-stderr"]
    command += [f"--bench={selection}", "--record-samples"]
    environment[ROUNDS_VARIABLE] = str(rounds)
    if target.version:
        environment["PATH"] = f"{require_python(target.version).parent}{os.pathsep}{environment['PATH']}"
        # `-E uv:3.11` would ignore the config's `include`, so the environment is named in full.
        command += [f"--environment={target.version.asv_environment}", f"{target.commit}^!"]
    else:  # Without a commit's hash, asv saves nothing from an existing environment.
        command += [f"--environment=existing:{sys.executable}", f"--set-commit-hash={target.commit}"]
    log = WORK / f"asv-{target.version.tensorflow if target.version else 'here'}.log"
    status = run_to_end(command, environment, log, on_line=_show_progress)
    if status and "Benchmarking " not in log.read_text():
        raise UsageError(f"{target} could not be installed or started. asv's output is in {log}.")
    if status:
        kept = log.rename(log.with_suffix(".failed.log"))
        print(f"    Some benchmarks failed. asv's output is in {kept}.", file=sys.stderr)
    return status


def publish(results: Path, report: Path, settings: Mapping[str, object]) -> None:
    """Write asv's HTML report of a folder of results, with some of asv.conf.json's settings replaced."""
    with tempfile.TemporaryDirectory() as folder:
        config = _write_config(Path(folder) / "asv.conf.json", results, settings)
        command = [*_ASV, "publish", "--no-pull", f"--config={config}", f"--html-dir={report}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"asv publish failed:\n{done.stdout}{done.stderr}")


def _repository() -> Path:
    return Path() if Path(".git").exists() else _STAND_IN_REPOSITORY


def _settings_for(target: CommitOnVersion) -> dict[str, object]:
    if not target.version:
        return {}
    return {
        "include": [{"python": target.version.python, "env": {"TF": target.version.tensorflow}}],
        "benchmark_dir": str(_benchmarks_of(target.commit).absolute()),
    }


def _write_config(path: Path, results: Path, settings: Mapping[str, object]) -> Path:
    """Write a copy of asv.conf.json for a folder of results, with some settings replaced. Return its path.

    asv resolves relative paths from the copy's folder, so the copy has absolute ones.
    """
    root = Path.cwd()
    config = json.loads(Path("asv.conf.json").read_text().replace("{conf_dir}", root.as_posix()))
    config.update({key: str(root / config[key]) for key in ("benchmark_dir", "env_dir", "html_dir")})
    config.update(repo=str(root / _repository()), results_dir=str(root / results))
    config.update({"plugins": [], "include": [], **settings})
    write_atomically(path, json.dumps(config))
    return path


def _benchmarks_of(commit: str) -> Path:
    """Extract a commit's benchmarks/ folder, and return its path.

    asv would use the working tree's. That would let uncommitted changes in, and would break the base of any
    pull request that changes both benchmarks/ and the adapter that it calls.
    """
    archive, folder = WORK / "benchmarks.zip", WORK / "committed"
    shutil.rmtree(folder, ignore_errors=True)
    git("archive", f"--output={archive}", commit, "benchmarks")
    shutil.unpack_archive(archive, folder)
    return folder / "benchmarks"


def _show_progress(line: str) -> None:
    started = re.search(r"\[ *([\d.]+)%\].*\b(?:cases|real)\.(\w+)\.track_", line)
    if "Installing " in line:
        print("    installing", file=sys.stderr)
    elif started and ("Running (" in line or ".track_traces" in line):  # Later lines repeat the case's name.
        print(f"    {float(started[1]):3.0f}% {started[2]}", file=sys.stderr)
