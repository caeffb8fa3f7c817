"""Drives asv over TensorFlow versions and commits, in interleaved rounds that can be resumed."""

import contextlib
import fcntl
import hashlib
import json
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tf_retracing.bench.asv import names
from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.sampling import alternating
from tf_retracing.bench.metrics import SAMPLED, UNTIMED, Metric
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tools.asv_driver import commands
from tools.asv_driver.commands import Target
from tools.asv_driver.machine import register_machine
from tools.paths import WORK
from tools.recommendation import contenders, leading_variants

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
class Plan:
    targets: list[Target]
    cases: list[CaseInfo]
    rounds: int
    sweep: str
    results: Path
    overhead: bool = False  # Whether to measure the recorder as well.
    metrics: tuple[Metric, ...] = tuple(Metric)
    workloads: tuple[Workload, ...] = ("small",)
    leading_only: tuple[Target, ...] = ()  # On these, only a case's leading variants are timed.

    def steps(self) -> list[tuple[int, Target]]:
        return [
            (number, target)
            for number, targets in alternating(self.rounds, self.targets)
            for target in targets
        ]

    def selection(self, round_number: int, target: Target) -> str:
        """The benchmarks of a round. Counts are exact, so the first round is enough for them."""
        is_first = round_number == 1
        metrics = [metric for metric in self.metrics if is_first or metric in SAMPLED]
        patterns = []
        for case in self.cases:
            if "small" in self.workloads:
                patterns += self._small_patterns(case, metrics, target)
            if "real" in self.workloads:
                # The other variants are the slowest, and no verdict rests on their times.
                variants = case.variants if is_first else [case.first_bad, *contenders(case)]
                patterns.append(
                    names.pattern(case.name, metrics, "real", variants=[v.name for v in variants])
                )
        if self.overhead and is_first:
            patterns.append(r"^overhead\.")
        return "|".join(patterns)

    def _small_patterns(self, case: CaseInfo, metrics: list[Metric], target: Target) -> list[str]:
        pattern = partial(names.pattern, case.name, sizes=SWEEPS[self.sweep])
        if target not in self.leading_only:
            return [pattern(metrics)]
        counted, timed = ([each for each in metrics if each in group] for group in (UNTIMED, SAMPLED))
        patterns = [pattern(counted)] if counted else []
        if timed:
            patterns.append(pattern(timed, variants=[variant.name for variant in leading_variants(case)]))
        return patterns


class Journal:
    """The finished steps of a plan, kept until it completes so that the same command resumes it."""

    def __init__(self, plan: Plan) -> None:
        identity = hashlib.sha256(repr(plan).encode()).hexdigest()[:12]
        # Beside the results, so that deleting them forgets the progress too.
        self._path = plan.results / f".progress-{identity}"
        saved = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.run_id: str = saved.get("run_id", uuid.uuid4().hex[:12])
        self.statuses: dict[str, int] = saved.get("statuses", {})

    def note(self, step: str, status: int) -> None:
        self.statuses[step] = status
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path, json.dumps({"run_id": self.run_id, "statuses": self.statuses}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def run_plan(*plans: Plan) -> list[str]:
    """Run what is left of each plan in turn. Returns a message for each target that had a problem."""
    with _only_run():
        machine = register_machine()
        journals = [Journal(plan) for plan in plans]
        problems = [
            problem
            for plan, journal in zip(plans, journals, strict=True)
            for problem in _run(plan, journal, machine)
        ]
        for journal in journals:
            journal.close()
    return list(dict.fromkeys(problems))


@contextlib.contextmanager
def _only_run() -> Iterator[None]:
    """Two runs would share asv's environments and files, and disturb each other's times."""
    WORK.mkdir(exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError("Another run is measuring in this checkout. Wait for it, or stop it.") from None
        yield


def _run(plan: Plan, journal: Journal, machine: str) -> Iterator[str]:
    load_results(plan.results)  # asv would stop on a damaged file too, but later and less clearly.
    abandoned = set()
    steps = plan.steps()
    for position, (round_number, target) in enumerate(steps, start=1):
        if target in abandoned:
            continue
        step = f"round {round_number} of {plan.rounds}, {target}"
        done = step in journal.statuses
        print(f"[{position}/{len(steps)}] {step}{' (done earlier)' if done else ''}", file=sys.stderr)
        try:
            if not done:
                journal.note(step, _measure(plan, target, round_number, machine, journal.run_id))
        except UsageError as error:
            abandoned.add(target)
            yield str(error)
        if journal.statuses.get(step):
            yield f"Some benchmarks failed on {target}. The others are kept."


def _measure(plan: Plan, target: Target, round_number: int, machine: str, run_id: str) -> int:
    selection = plan.selection(round_number, target)
    return commands.run(
        target, selection, plan.results, machine=machine, run_id=run_id, append=round_number > 1
    )
