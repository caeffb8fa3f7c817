"""Measures the reference's largest changes in time again, to tell real ones from chance."""

import shutil

from tf_retracing.catalog import all_cases
from tf_retracing.compare.steps import TimeChange, largest_time_changes
from tf_retracing.errors import UsageError, minor_version
from tf_retracing.results import REFERENCE_RESULTS, RERUN, result_paths
from tf_retracing.site.sources import Source
from tf_retracing.suite.bench import WORK, Plan, Side, run_plan
from tf_retracing.suite.versions import find_version

ROUNDS = 10


def rerun_largest_changes(commit: str) -> list[str]:
    reference = Source.load("Reference", REFERENCE_RESULTS)
    changes = largest_time_changes(reference.steps(all_cases().values()))
    if not changes:
        raise UsageError(f"{REFERENCE_RESULTS}/ has no change in time to rerun. Run `make reference` first.")
    unfinished = WORK / RERUN
    problems = run_plan(Plan(_sides(commit, changes), [], ROUNDS, "none", unfinished))
    if not problems:
        finished = REFERENCE_RESULTS / RERUN
        shutil.rmtree(finished, ignore_errors=True)
        for path in result_paths(unfinished):
            (finished / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, finished / path.parent.name)
        shutil.rmtree(unfinished)
    return problems


def _sides(commit: str, changes: list[TimeChange]) -> list[Side]:
    """Each version measures only the times that changed on the way to it or from it."""
    patterns: dict[str, list[str]] = {}
    for change in changes:
        pattern = rf"^cases\.{change.case.name}\.track_{change.metric}\('{change.variant}',"
        for table in (change.old, change.new):
            patterns.setdefault(table.tensorflow, []).append(pattern)
    versions = sorted(patterns, key=minor_version)
    return [Side(commit, find_version(name), only="|".join(patterns[name])) for name in versions]
