"""Appends a run to a results branch, beside asv's own report of the history."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from tf_retracing.bench.asv.files import load_results, result_paths
from tf_retracing.bench.commits import git
from tf_retracing.errors import UsageError
from tools.processes import IDENTITY
from tools.suite.history_report import Run, publish_history

ATTEMPTS = 8


def append_results(
    results: Path, remote: str, branch: str, report: Callable[[Path, list[Run], Path], None] = publish_history
) -> None:
    """Push results to a branch. If another run pushed first, start again on top of it, and never force."""
    if not load_results(results):
        raise UsageError(f"There are no results in {results}.")
    report_error: Exception | None = None
    for attempt in range(ATTEMPTS):
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder) / "tree"
            tree.mkdir()
            tip = _fetch(remote, branch)
            # Unlike a new clone, a work tree of this repository can push with the repository's credentials.
            repository = [f"--git-dir={git('rev-parse', '--absolute-git-dir')}", f"--work-tree={tree}"]
            index = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            if tip:
                git(*repository, "read-tree", "--reset", "-u", tip, folder=tree, variables=index)
            runs = _earlier_runs(tip, tree) if tip else []
            runs.append(Run(time.time(), _copy_results(results, tree / "results", after=tip or "")))
            try:
                report(tree / "results", runs, tree / "report")
            except Exception as error:  # The report can be made again; the results can't.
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


def _earlier_runs(tip: str, tree: Path) -> list[Run]:
    """Return the runs on the branch, oldest first. Each of its commits added the files of one run."""
    log = git("log", "--reverse", "--no-renames", "--diff-filter=A", "--name-only", "--format=%x00%ct", tip)
    stored = set(result_paths(tree / "results"))
    commits = (entry.splitlines() for entry in log.split("\0") if entry)
    return [Run(int(date), sorted(stored & {tree / name for name in added})) for date, *added in commits]


def _copy_results(source: Path, target: Path, after: str) -> list[Path]:
    """Copy a run's files, and return the copies. Two runs of a commit share names, so each gains a hash."""
    copies = []
    for path in result_paths(source):
        machine = target / path.parent.name
        machine.mkdir(parents=True, exist_ok=True)
        shutil.copy(path.with_name("machine.json"), machine)
        unique = sha256(after.encode() + path.read_bytes()).hexdigest()[:8]
        copies.append(Path(shutil.copy(path, machine / f"{path.stem}-{unique}.json")))
    index = target / "benchmarks.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    index.write_text(json.dumps({**known, **json.loads((source / index.name).read_text())}, indent=1))
    return copies


def _fetch(remote: str, branch: str) -> str | None:
    """Fetch the branch and return its tip, or None if the branch doesn't exist yet."""
    listed = git("ls-remote", remote, f"refs/heads/{branch}")
    if not listed:
        return None
    git("fetch", "--no-write-fetch-head", "--refmap=", remote, f"refs/heads/{branch}")
    return listed.split()[0]
