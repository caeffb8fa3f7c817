"""Measures the reference's largest changes in time again, to tell real ones from chance."""

import shutil
from pathlib import Path

from tf_retracing.bench.asv import names
from tf_retracing.bench.asv.files import result_paths
from tf_retracing.bench.catalog import all_cases
from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version
from tools.asv_driver.commands import Target
from tools.environments import find_version
from tools.paths import REFERENCE_RESULTS, RERUN, WORK
from tools.sources import Source
from tools.suite.bench import Plan, run_plan
from tools.version_steps import TimeChange, largest_time_changes

ROUNDS = 10


def rerun_largest_changes(commit: str) -> list[str]:
    reference = Source.load("Reference", REFERENCE_RESULTS)
    changes = largest_time_changes(reference.steps(all_cases().values()))
    if not changes:
        raise UsageError(f"{REFERENCE_RESULTS}/ has no change in time to rerun. Run `make reference` first.")
    unfinished = WORK / RERUN
    problems = run_plan(_plan(commit, changes, unfinished))
    if not problems:
        finished = REFERENCE_RESULTS / RERUN
        shutil.rmtree(finished, ignore_errors=True)
        for path in result_paths(unfinished):
            (finished / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, finished / path.parent.name)
        shutil.rmtree(unfinished)
    return problems


def _plan(commit: str, changes: list[TimeChange], results: Path) -> Plan:
    """Each version measures only the times that changed on the way to it or from it."""
    patterns: dict[str, list[str]] = {}
    for change in changes:
        pattern = names.pattern(change.case.name, [change.metric], variants=[change.variant])
        for result in (change.old, change.new):
            patterns.setdefault(result.tensorflow, []).append(pattern)
    extras = {
        Target(commit, find_version(name)): patterns[name] for name in sorted(patterns, key=minor_version)
    }
    return Plan(list(extras), [], ROUNDS, "none", results, extras=extras)
