"""Describes what a run of the suite measures, and keeps track of how far it has got."""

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
    """The cases to measure, the commits and versions to measure them on, and how many samples to take."""

    targets: list[CommitOnVersion]
    cases: list[CaseInfo]
    rounds: int  # With 0, nothing is timed.
    sweep: str
    results: Path
    overhead: bool = False  # Whether to measure the recorder as well.
    python_calls: Literal["all", "timed", "none"] = "all"  # The variants whose calls are counted.
    workloads: tuple[Workload, ...] = ("small",)
    # On these targets, only a case's first bad variant, its recommended fix and a baseline are timed.
    leading_only: tuple[CommitOnVersion, ...] = ()
    in_full: tuple[tuple[CommitOnVersion, str], ...] = ()  # Targets and cases that `leading_only` spares.
    budget: float = 0  # Seconds for each case, within which unsettled variants get further rounds.
    budget_rounds: int = 0  # The budget lasts for at least this many rounds, however slow the case.
    # The budget is spent on comparing these targets with the last one. By default, that is every target.
    upgrades_from: tuple[CommitOnVersion, ...] = ()

    def selection(self, *also: Metric) -> str:
        """Return the --bench pattern of what asv runs itself: the counts, and the metrics in `also`."""
        metrics = [*COUNTS, *also]
        if self.python_calls == "all":
            metrics.append(Metric.PYTHON_CALLS)
        patterns = [
            names.pattern(case.name, metrics, workload, self.class_suffixes(workload))
            for case in self.cases
            for workload in self.workloads
        ]
        if self.overhead:
            patterns.append(r"^overhead\.")
        return "|".join(patterns)

    def class_suffixes(self, workload: Workload) -> list[str]:
        """Return the suffixes of the benchmark classes to run. Only the small workload has sweeps."""
        return SWEEPS[self.sweep if workload == "small" else "none"]

    def samples(self, case: CaseInfo, workload: Workload, target: CommitOnVersion, variant: str) -> int:
        """Return how many samples of a variant to take on a target, before any that the budget adds."""
        if workload == "real":  # Traps and the other bad variants have no speed-up, and are the slowest.
            faulty = {info.name for info in case.variants if info.role in ("bad", "trap")}
            return 1 if variant in faulty - {case.first_bad.name} else self.rounds
        if target not in self.leading_only or (target, case.name) in self.in_full:
            return self.rounds
        if variant not in {leading.name for leading in leading_variants(case)}:
            return 0
        # A baseline's time affects no verdict, so one sample is enough where verdicts are the aim.
        return 1 if self.budget and variant in case.baselines else self.rounds


class Journal:
    """The finished steps of a plan, kept until it completes so that the same command resumes it."""

    def __init__(self, plan: MeasuringPlan) -> None:
        identity = hashlib.sha256(repr(plan).encode()).hexdigest()[:12]
        # The file lies beside the results, so that deleting them resets the progress too.
        self._path = plan.results / f".progress-{identity}"
        saved = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.run_id: str = saved.get("run_id", uuid.uuid4().hex[:12])
        self.problems: dict[str, list[str]] = saved.get("problems", {})  # By finished step.

    def note(self, step: str, problems: list[str]) -> None:
        """Record that a step has finished, with its problems."""
        self.problems[step] = problems
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps({"run_id": self.run_id, "problems": self.problems}))

    def close(self) -> None:
        """Delete the journal, so that the same command starts afresh next time."""
        self._path.unlink(missing_ok=True)
