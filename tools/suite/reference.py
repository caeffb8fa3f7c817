"""Records the reference run in results/, replacing what it held for the same cases."""

from dataclasses import replace
from pathlib import Path

from tf_retracing.bench.asv import files, names
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.files import write_atomically
from tools.asv_driver.commands import CommitOnVersion
from tools.environments import Version, known_versions, last_with_keras_2
from tools.paths import REFERENCE_RESULTS
from tools.stories import load_stories
from tools.suite.bench import run_plan
from tools.suite.plan import MeasuringPlan

PARTS = ("counts", "small", "real", "sweeps", "overhead")
SETTLING_ROUNDS = 10  # With fewer, the strict interval is too wide to show even a large change.


def record_reference(
    commit: str, versions: list[Version], cases: list[CaseInfo], parts: list[str], rounds: int, budget: float
) -> list[str]:
    """Measure the chosen parts into results/, and return any problems. Without problems, drop older runs."""
    plans = _plans([CommitOnVersion(commit, version) for version in versions], cases, parts, rounds, budget)
    problems = run_plan(*plans)
    if not problems:
        drop_other_runs(REFERENCE_RESULTS, commit, versions, cases, parts)
    return problems


def _plans(
    targets: list[CommitOnVersion], cases: list[CaseInfo], parts: list[str], rounds: int, budget: float
) -> list[MeasuringPlan]:
    """Return the plans for the chosen parts.

    The small workload runs on every version. The other parts run on the newest, and on the last version with
    Keras 2 for cases whose page asks for it.
    """
    stories = load_stories()
    keras_2 = [target for target in targets[:-1] if target.version == last_with_keras_2()]
    about_keras_2 = [case for case in cases if stories[case.name].keras_2]
    small = MeasuringPlan(targets, cases, rounds, "none", REFERENCE_RESULTS)
    newest = replace(small, targets=targets[-1:])
    further = [newest, replace(small, targets=keras_2, cases=about_keras_2)]
    plans = []
    if "small" in parts:
        plans.append(
            replace(
                small,
                python_calls="timed",
                leading_only=tuple(target for target in targets if target.version != known_versions()[-1]),
                in_full=tuple((target, case.name) for target in keras_2 for case in about_keras_2),
                budget=budget,
                budget_rounds=SETTLING_ROUNDS if budget else 0,
                upgrades_from=(*keras_2, *targets[-2:-1]),
            )
        )
    elif "counts" in parts:
        plans.append(replace(small, rounds=0))
    for plan in further:
        if "real" in parts:  # Counting its Python calls too would double the time.
            real = [case for case in plan.cases if case.real]
            plans.append(replace(plan, cases=real, workloads=("real",), python_calls="none"))
        if "sweeps" in parts:
            plans.append(replace(plan, sweep="only"))
    plans = [plan for plan in plans if plan.cases and plan.targets]
    if "overhead" in parts:
        plans.append(replace(newest, cases=[], rounds=1, overhead=True))
    return plans


def drop_other_runs(
    folder: Path, commit: str, versions: list[Version], cases: list[CaseInfo], parts: list[str]
) -> None:
    """Delete the results that this run replaces, since versions are comparable only within one run."""
    environments = {version.asv_environment for version in versions}
    fingerprints = {case.name: case.fingerprint for case in cases}

    def is_replaced(row: files.Row) -> bool:
        benchmark = names.parse(row.name)
        if row.commit == commit and row.environment in environments:
            return False
        if benchmark is None:
            return "overhead" in parts
        if benchmark.case not in fingerprints:
            return False
        part = "sweeps" if benchmark.is_sweep else benchmark.workload
        return part in parts or row.fingerprint != fingerprints[benchmark.case]

    for path in files.result_paths(folder):
        if replaced := {row.name for row in files.read_rows(path) if is_replaced(row)}:
            if kept := files.without_benchmarks(path, replaced):
                write_atomically(path, kept)
            else:
                path.unlink()
