"""Records the reference run in results/, replacing what it held for the same cases."""

import json
from pathlib import Path

from tf_retracing.catalog import CaseInfo
from tf_retracing.files import write_atomically
from tf_retracing.results import COUNTS, REFERENCE_RESULTS, SAMPLED, case_of, result_paths
from tf_retracing.suite.bench import Plan, Side, run_plan
from tf_retracing.suite.versions import Version

ROUNDS = 5


def record_reference(commit: str, versions: list[Version], cases: list[CaseInfo]) -> list[str]:
    sides = [Side(commit, version) for version in versions]
    problems = run_plan(
        # Counts go first: installing is then over, and a broken variant known, before anything is timed.
        Plan(sides, cases, 1, "none", REFERENCE_RESULTS, metrics=COUNTS),
        Plan(sides, cases, ROUNDS, "none", REFERENCE_RESULTS, metrics=SAMPLED),
        Plan(sides[-1:], cases, ROUNDS, "only", REFERENCE_RESULTS, overhead=True),
    )
    if not problems:
        drop_other_runs(REFERENCE_RESULTS, commit, versions, cases)
    return problems


def drop_other_runs(folder: Path, commit: str, versions: list[Version], cases: list[CaseInfo]) -> None:
    """A case's versions are only comparable within one run, so none is kept from an earlier one."""
    environments = {version.asv_environment for version in versions}
    replaced = {case.name for case in cases} | {None}  # The overhead benchmarks belong to no case.
    for path in result_paths(folder):
        result = json.loads(path.read_text(encoding="utf-8"))
        if result["commit_hash"] == commit and result["env_name"] in environments:
            continue
        kept = {name: row for name, row in result["results"].items() if case_of(name) not in replaced}
        if not kept:
            path.unlink()
        elif len(kept) < len(result["results"]):
            write_atomically(path, json.dumps({**result, "results": kept}))
