"""Records the reference run in results/, replacing what it held for the same cases."""

from dataclasses import replace
from pathlib import Path

from tf_retracing.bench.asv import files, names
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.instructions import require_valgrind
from tf_retracing.bench.metrics import Metric
from tf_retracing.files import write_atomically
from tf_retracing.versions import minor_version
from tools.asv_driver.commands import CommitOnVersion
from tools.asv_driver.machine import machine_details
from tools.environments import Version, known_versions, last_with_keras_2
from tools.paths import REFERENCE_RESULTS
from tools.stories import load_stories
from tools.suite.bench import run_plan
from tools.suite.plan import MeasuringPlan

PARTS = ("counts", "small", "real", "sweeps", "overhead")


def record_reference(
    commit: str, versions: list[Version], cases: list[CaseInfo], parts: list[str], rounds: int
) -> list[str]:
    """Measure the chosen parts into results/, and return any problems. Without problems, drop older runs."""
    plans = _plans([CommitOnVersion(commit, version) for version in versions], cases, parts, rounds)
    if any(plan.instructions for plan in plans):
        require_valgrind()
    problems = run_plan(*plans)
    if not problems:
        drop_other_runs(REFERENCE_RESULTS, commit, versions, cases, parts)
    return problems


def _plans(
    targets: list[CommitOnVersion], cases: list[CaseInfo], parts: list[str], rounds: int
) -> list[MeasuringPlan]:
    """Return the plans for the chosen parts.

    Every version is counted. Times are taken on the newest, and on the last version with Keras 2 for cases
    whose page asks for it.
    """
    stories = load_stories()
    timing = MeasuringPlan(targets, cases, rounds, "none", REFERENCE_RESULTS)
    newest = replace(timing, targets=[target for target in targets if target.version == known_versions()[-1]])
    keras_2 = replace(
        timing,
        targets=[target for target in targets if target.version == last_with_keras_2()],
        cases=[case for case in cases if stories[case.name].keras_2],
    )
    plans = []
    if "counts" in parts or "small" in parts:
        plans.append(replace(timing, timed="none", python_calls="none", instructions=True))
    for plan in (newest, keras_2):
        if "small" in parts:
            plans.append(plan)
        if "real" in parts:  # Counting its Python calls too would double the time.
            real = [case for case in plan.cases if case.real]
            plans.append(replace(plan, cases=real, workloads=("real",), python_calls="none"))
        if "sweeps" in parts:
            plans.append(replace(plan, sweep="only"))
    plans = [plan for plan in plans if plan.cases]
    if "overhead" in parts:
        plans.append(replace(newest, cases=[], overhead=True))
    return [plan for plan in plans if plan.targets]


def drop_other_runs(
    folder: Path, commit: str, versions: list[Version], cases: list[CaseInfo], parts: list[str]
) -> None:
    """Delete the results that this run replaces, and those of its cases' earlier code."""
    minors = {minor_version(version.tensorflow) for version in versions}
    environments = {version.asv_environment for version in versions}
    fingerprints = {case.name: case.fingerprint for case in cases}

    def is_replaced(row: files.Row, timed: set[str]) -> bool:
        benchmark = names.parse(row.name)
        if benchmark and row.fingerprint != fingerprints.get(benchmark.case, row.fingerprint):
            return True
        is_this_run = (row.commit, row.machine) == (commit, machine) and row.environment in environments
        if is_this_run or minor_version(row.tensorflow_label or "0.0") not in minors:
            return False
        if benchmark is None:
            return "overhead" in parts
        part = "sweeps" if benchmark.is_sweep else benchmark.workload
        # A result with times keeps its own counts, until the times are replaced too.
        is_counts_only = part == "small" and row.name.rpartition(".")[0] not in timed
        return benchmark.case in fingerprints and (part in parts or (is_counts_only and "counts" in parts))

    machine = machine_details()["machine"]
    for path in files.result_paths(folder):
        rows = list(files.read_rows(path))
        timed = {row.name.rpartition(".")[0] for row in rows if row.name.endswith(Metric.COLD)}
        if replaced := {row.name for row in rows if is_replaced(row, timed)}:
            if kept := files.without_benchmarks(path, replaced):
                write_atomically(path, kept)
            else:
                path.unlink()
