"""Appends a run to a results branch, beside asv's own report of the history."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.commits import git
from tf_retracing.errors import UsageError
from tools.asv_driver.commands import publish
from tools.asv_driver.store import copy_results
from tools.processes import IDENTITY

ATTEMPTS = 8


def append_results(
    results: Path, remote: str, branch: str, report: Callable[[Path, Path], None] = publish
) -> None:
    """Push results to a branch. If another run pushed first, start again on top of it, and never force."""
    if not load_results(results):
        raise UsageError(f"There are no results in {results}.")
    report_error = None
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
            copy_results(results, tree / "results")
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
    """Fetch the branch and return its tip, or None if the branch doesn't exist yet."""
    listed = git("ls-remote", remote, f"refs/heads/{branch}")
    if not listed:
        return None
    git("fetch", "--no-write-fetch-head", "--refmap=", remote, f"refs/heads/{branch}")
    return listed.split()[0]
