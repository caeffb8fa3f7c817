"""Appends a run to a results branch, beside asv's own report of the history."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from tf_retracing.errors import UsageError
from tf_retracing.results import load_results, result_paths
from tf_retracing.suite.bench import write_config
from tf_retracing.suite.processes import git

ATTEMPTS = 8
IDENTITY = ["-c", "user.name=tf-retracing", "-c", "user.email=tf-retracing@example.invalid"]


def publish_report(results: Path, report: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = write_config(Path(folder) / "asv.conf.json", results, [])
        command = ["asv", "publish", "--no-pull", f"--config={config}", f"--html-dir={report}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"asv publish failed:\n{done.stdout}{done.stderr}")


def append_results(
    results: Path, remote: str, branch: str, report: Callable[[Path, Path], None] = publish_report
) -> None:
    """Push the results. If another run got there first, start again on top of it; never force."""
    if not load_results(results):
        raise UsageError(f"There are no results in {results}.")
    report_error = None
    for attempt in range(ATTEMPTS):
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder) / "tree"
            tree.mkdir()
            tip = _fetch(remote, branch)
            # A work tree of this repository, rather than a clone, keeps its credentials.
            repository = [f"--git-dir={git('rev-parse', '--absolute-git-dir')}", f"--work-tree={tree}"]
            index = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            if tip:
                git(*repository, "read-tree", "--reset", "-u", tip, folder=tree, variables=index)
            _copy_results(results, tree / "results")
            try:
                report(tree / "results", tree / "report")
            except UsageError as error:  # The report can be made again; the results can't.
                report_error = error
            git(*repository, "add", "--all", "--force", ".", folder=tree, variables=index)
            snapshot = git(*repository, "write-tree", folder=tree, variables=index)
        commit = git(
            *IDENTITY, "commit-tree", snapshot, *(["-p", tip] if tip else []), "-m", "Add benchmark results"
        )
        try:
            git("push", remote, f"{commit}:refs/heads/{branch}")
        except UsageError:
            if attempt == ATTEMPTS - 1 or _fetch(remote, branch) == tip:
                raise
            time.sleep(0.2 * attempt)
            continue
        if report_error:
            raise UsageError(f"The results were pushed, but not a new report. {report_error}")
        return


def _fetch(remote: str, branch: str) -> str | None:
    """The branch's tip, or None before its first run."""
    listed = git("ls-remote", remote, f"refs/heads/{branch}")
    if not listed:
        return None
    git("fetch", "--no-write-fetch-head", "--refmap=", remote, f"refs/heads/{branch}")
    return listed.split()[0]


def _copy_results(source: Path, target: Path) -> None:
    """Two runs of one commit in one environment have the same file name, so add the content's hash."""
    for path in result_paths(source):
        machine = target / path.parent.name
        machine.mkdir(parents=True, exist_ok=True)
        shutil.copy(path.with_name("machine.json"), machine)
        shutil.copy(path, machine / f"{path.stem}-{sha256(path.read_bytes()).hexdigest()[:8]}.json")
    index = target / "benchmarks.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    index.write_text(json.dumps({**known, **json.loads((source / index.name).read_text())}, indent=1))
