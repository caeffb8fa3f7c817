"""Describes what a run of the suite measures, and keeps track of how far it has got."""

import hashlib
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.metrics import COUNTS, INSTRUCTIONS, SAMPLED, Metric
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
    """The cases to measure, the commits and versions to measure them on, and which figures to take."""

    targets: list[CommitOnVersion]
    cases: list[CaseInfo]
    rounds: int
    sweep: str
    results: Path
    overhead: bool = False  # Whether to measure the recorder as well.
    timed: Literal["all", "leading", "none"] = "all"  # The variants that are timed.
    python_calls: Literal["all", "timed", "none"] = "all"  # The variants whose calls are counted.
    instructions: bool = False
    workloads: tuple[Workload, ...] = ("small",)

    def selection(self) -> str:
        """Return the pattern for asv's --bench."""
        patterns = [r"^overhead\."] if self.overhead else []
        of_all = [*COUNTS, *(INSTRUCTIONS if self.instructions else ())]
        of_timed = [*SAMPLED]
        if self.python_calls != "none":
            (of_all if self.python_calls == "all" else of_timed).append(Metric.PYTHON_CALLS)
        for case, workload in product(self.cases, self.workloads):
            suffixes = SWEEPS[self.sweep if workload == "small" else "none"]
            patterns.append(names.pattern(case.name, of_all, workload, suffixes))
            if self.timed != "none":
                timed = leading_variants(case) if self.timed == "leading" else case.variants
                variants = [variant.name for variant in timed]
                patterns.append(names.pattern(case.name, of_timed, workload, suffixes, variants))
        return "|".join(patterns)


class Journal:
    """The finished targets of a plan, kept until it completes so that the same command resumes it."""

    def __init__(self, plan: MeasuringPlan) -> None:
        identity = hashlib.sha256(repr(plan).encode()).hexdigest()[:12]
        # The file lies beside the results, so that deleting them resets the progress too.
        self._path = plan.results / f".progress-{identity}"
        self.problems: dict[str, list[str]] = (
            json.loads(self._path.read_text()) if self._path.exists() else {}
        )

    def note(self, target: str, problems: list[str]) -> None:
        """Record that a target has finished, with its problems."""
        self.problems[target] = problems
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps(self.problems))

    def close(self) -> None:
        """Delete the journal, so that the same command starts afresh next time."""
        self._path.unlink(missing_ok=True)
