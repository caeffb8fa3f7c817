"""Makes asv's report of the results branch, with a point for each run and series that outlast a runner.

asv draws a point for each commit, and a series for each machine. So it is shown temporary copies of the
results, in which each run has a commit of its own, and counts of any kind all come from one machine.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tf_retracing.bench.asv import names
from tf_retracing.bench.commits import git
from tf_retracing.bench.metrics import SAMPLED, Metric
from tf_retracing.versions import minor_version
from tools.asv_driver.commands import publish
from tools.processes import IDENTITY

ANY_MACHINE = "any"
# asv is told not to look for regressions in figures that depend on the runner's speed. It would also take an
# output that turns right, from 0 to 1, for one.
_NEVER_FLAGGED = rf"overhead\.|.*\.track_({'|'.join([*SAMPLED, Metric.CORRECT])})\b"


class Run(NamedTuple):
    """The result files of one run, and when they were pushed, in seconds since 1970."""

    pushed_at: float
    files: list[Path]


def publish_history(results: Path, runs: list[Run], report: Path) -> None:
    """Write the report of some runs, whose files lie in `results`."""
    with tempfile.TemporaryDirectory() as folder:
        timeline, copies = Path(folder, "timeline"), Path(folder, "results")
        git("init", "--quiet", timeline)
        copies.mkdir()
        shutil.copy(results / "benchmarks.json", copies)
        for number, run in enumerate((run for run in runs if run.files), start=1):
            stored = {path.name: json.loads(path.read_bytes()) for path in run.files}
            measured = max(stored.values(), key=lambda result: result["date"])["commit_hash"]
            day = time.strftime("%Y-%m-%d", time.gmtime(run.pushed_at))
            label = "_".join([str(number), day, measured[:8], *_relabel_the_newest(stored.values())])
            commit = _add_commit(timeline, run.pushed_at, label)
            for name, result in stored.items():
                _write_copies(
                    result | {"commit_hash": commit, "date": int(1000 * run.pushed_at)}, copies, name
                )
        settings = {"repo": str(timeline), "regressions_first_commits": {_NEVER_FLAGGED: None}}
        publish(copies, report, settings)


def _relabel_the_newest(results: Iterable[dict[str, Any]]) -> list[str]:
    """Label a run's newest release "newest", so that its series goes on into the next release.

    Return that release's version, unless the run has none.
    """
    releases = [result["env_vars"] for result in results if "dev" not in result["env_vars"].get("TF", "dev")]
    newest = sorted((variables["TF"] for variables in releases), key=minor_version)[-1:]
    for variables in releases:
        if variables["TF"] in newest:
            variables["TF"] = "newest"
    return newest


def _add_commit(timeline: Path, date: float, label: str) -> str:
    """Add an empty commit, with a tag that asv shows on its charts, and return its hash."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{int(date)} +0000")
    options = ("--quiet", "--allow-empty", "--no-gpg-sign", "--no-verify")
    git(*IDENTITY, "commit", *options, "-m", label, folder=timeline, variables=dates)
    git("tag", "--no-sign", label, folder=timeline)
    return git("rev-parse", "HEAD", folder=timeline)


def _write_copies(result: dict[str, Any], folder: Path, name: str) -> None:
    """Write a result's times under its own machine's name, and its other figures under ANY_MACHINE."""
    by_machine: dict[str, dict[str, Any]] = {}
    for benchmark, row in result["results"].items():
        parsed = names.parse(benchmark)
        machine = ANY_MACHINE if parsed and parsed.metric not in SAMPLED else result["params"]["machine"]
        by_machine.setdefault(machine, {})[benchmark] = row
    for machine, rows in by_machine.items():
        (folder / machine).mkdir(exist_ok=True)
        (folder / machine / "machine.json").write_text(json.dumps({"machine": machine, "version": 1}))
        params = {"machine": machine, "python": result["params"]["python"]}
        (folder / machine / name).write_text(json.dumps(result | {"params": params, "results": rows}))
