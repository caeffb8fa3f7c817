"""What a run of the suite measures, and how far it has got."""

import hashlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import COUNTS, Metric
from tf_retracing.case import Workload
from tf_retracing.files import write_atomically
from tools.asv_driver.commands import CommitOnVersion
from tools.recommendation import leading_variants

SWEEPS = {
    "none": [names.DEFAULT_SIZE],
    "only": [names.SMALLER_SIZES, names.LARGER_SIZES],
    "short": [names.DEFAULT_SIZE, names.SMALLER_SIZES],
    "full": [names.DEFAULT_SIZE, names.SMALLER_SIZES, names.LARGER_SIZES],
}
WORKLOADS: dict[str, tuple[Workload, ...]] = {
    "small": ("small",),
    "real": ("real",),
    "both": ("small", "real"),
}


@dataclass(frozen=True)
class MeasuringPlan:
    targets: list[CommitOnVersion]
    cases: list[CaseInfo]
    rounds: int  # With none, nothing is timed.
    sweep: str
    results: Path
    overhead: bool = False  # Whether to measure the recorder as well.
    python_calls: Literal["all", "timed", "none"] = "all"  # The variants whose calls are counted.
    workloads: tuple[Workload, ...] = ("small",)
    leading_only: tuple[CommitOnVersion, ...] = ()  # On these, only a case's leading variants are timed.
    in_full: tuple[
        tuple[CommitOnVersion, str], ...
    ] = ()  # Cases that are excepted from that, each on a target.
    budget: float = 0  # Seconds for each case, within which unsettled variants get further rounds.
    budget_rounds: int = 0  # The budget lasts for at least so many, however slow the case.
    upgrades_from: tuple[
        CommitOnVersion, ...
    ] = ()  # The budget goes on these against the last. By default, all.

    def selection(self, *also: Metric) -> str:
        """The benchmarks that asv runs itself."""
        metrics = [*COUNTS, *also]
        if self.python_calls == "all":
            metrics.append(Metric.PYTHON_CALLS)
        patterns = [
            names.pattern(case.name, metrics, workload, self.class_ends(workload))
            for case in self.cases
            for workload in self.workloads
        ]
        if self.overhead:
            patterns.append(r"^overhead\.")
        return "|".join(patterns)

    def class_ends(self, workload: Workload) -> list[str]:
        return SWEEPS[self.sweep if workload == "small" else "none"]

    def samples(self, case: CaseInfo, workload: Workload, target: CommitOnVersion, variant: str) -> int:
        if workload == "real":  # Traps and the other bad variants have no speed-up, and are the slowest.
            untold = {each.name for each in case.variants if each.role in ("bad", "trap")}
            return 1 if variant in untold - {case.first_bad.name} else self.rounds
        if target not in self.leading_only or (target, case.name) in self.in_full:
            return self.rounds
        if variant not in {each.name for each in leading_variants(case)}:
            return 0
        return 1 if self.budget and variant in case.baselines else self.rounds  # Its time decides nothing.


class Journal:
    """The finished steps of a plan, kept until it completes so that the same command resumes it."""

    def __init__(self, plan: MeasuringPlan) -> None:
        identity = hashlib.sha256(repr(plan).encode()).hexdigest()[:12]
        # Beside the results, so that deleting them forgets the progress too.
        self._path = plan.results / f".progress-{identity}"
        saved = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.run_id: str = saved.get("run_id", uuid.uuid4().hex[:12])
        self.problems: dict[str, list[str]] = saved.get("problems", {})  # Of each finished step.

    def note(self, step: str, problems: list[str]) -> None:
        self.problems[step] = problems
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps({"run_id": self.run_id, "problems": self.problems}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
