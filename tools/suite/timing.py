"""Times a plan's targets in pairs, in asv's environments, and stores the times among asv's results.

A target is one commit on one version of TensorFlow. Its side is the Python that runs its samples.
"""

import contextlib
import queue
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from pathlib import Path

import psutil

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.commits import export
from tf_retracing.bench.compare.judge import unsettled_changes
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.measure.cores import CORES, usable_cores
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry, SamplingBudget, UnsettledFigure
from tf_retracing.bench.measure.side import JobFailed, Side, SideSetup
from tf_retracing.bench.metrics import SAMPLED, Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.case import Workload
from tools.asv_driver.commands import CommitOnVersion, python_of
from tools.asv_driver.times import ResultFile
from tools.suite.plan import Journal, MeasuringPlan

_PROCESS_BYTES = {"small": 130e6, "real": 800e6}  # The extra memory of one sample's forked process.
_LARGE_STEP = 1.25  # A change by this factor between neighbouring targets gets extra samples.


@dataclass(frozen=True, eq=False)
class _TimedSide:
    """A target whose side has started, with the result file that its times go into."""

    target: CommitOnVersion
    side: Side
    runtime: dict[str, str]
    file: ResultFile


@dataclass(frozen=True, eq=False)
class _Group:
    """What is timed together: the variants of a case, at one size, on every target."""

    case: CaseInfo
    workload: Workload
    class_suffix: str
    size: int
    metrics: list[Metric]
    samples: dict[SamplerEntry, int] = field(default_factory=dict)
    sampler: Sampler = field(default_factory=Sampler)

    def __str__(self) -> str:
        return f"{self.case.name}, {self.workload} workload, size {self.size}"

    def cells(self, timed: _TimedSide) -> dict[tuple[str, Metric], Cell]:
        return {
            (entry.variant, metric): cell
            for entry in self.samples
            if entry.side is timed.side
            for metric, cell in self.sampler.cells(entry, self.metrics).items()
        }

    def result(self, timed: _TimedSide) -> CaseResult:
        cells, baselines = self.cells(timed), self.case.baselines
        return CaseResult(self.case.name, self.size, "", timed.runtime, cells=cells, baselines=baselines)


def time_in_pairs(
    plan: MeasuringPlan, targets: list[CommitOnVersion], journal: Journal, machine: str
) -> Iterator[str]:
    """Time every group that the journal doesn't list as finished, and add each to the journal as it ends.

    Yield a message for each target that can't be started.
    """
    with contextlib.ExitStack() as stack:
        timed_sides = []
        for target, side in _sides(targets, stack).items():
            assert target.version
            file = ResultFile(plan.results, machine, target.commit, target.version.asv_environment)
            try:
                timed_sides.append(_TimedSide(target, side, {**side.describe(), "run": journal.run_id}, file))
            except JobFailed as error:
                yield f"{target} can't be timed: {error}"
        groups = _groups(plan, timed_sides)
        rows = len(SAMPLED) * sum(len({entry.variant for entry in group.samples}) for group in groups)
        left = [group for group in groups if str(group) not in journal.problems]
        for done, group in enumerate(
            _time_groups(left, timed_sides, plan, rows), len(groups) - len(left) + 1
        ):
            journal.note(str(group), _store(group, timed_sides))
            samples = max(group.result(timed).sample_count for timed in timed_sides)
            print(f"Timed {done} of {len(groups)}: {group}, samples: {samples}", file=sys.stderr)


def _sides(targets: list[CommitOnVersion], stack: contextlib.ExitStack) -> dict[CommitOnVersion, Side]:
    """Start a side for each target. Commits share a version's environment, so each imports its own copy."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for commit in {target.commit for target in targets}:
        export(commit, folder / commit)

    def setup(target: CommitOnVersion) -> SideSetup:
        tree = folder / target.commit
        packages = {"tf_retracing": tree / "src/tf_retracing", "tf_retracing.cases": tree / "cases"}
        return SideSetup(str(python_of(target)), packages)

    return {target: stack.enter_context(Side(setup(target))) for target in targets}


def _groups(plan: MeasuringPlan, timed_sides: list[_TimedSide]) -> list[_Group]:
    """Return a group for each case, workload and size that asv has counted and the plan times."""
    classes = [
        (case, workload, suffix)
        for case in plan.cases
        for workload in plan.workloads
        for suffix in plan.class_suffixes(workload)
    ]
    groups: dict[object, _Group] = {}
    for case, workload, suffix in classes:
        metrics = names.timed_metrics(case, workload, suffix)
        if plan.python_calls == "timed" and suffix == names.DEFAULT_SIZE:
            metrics.append(Metric.PYTHON_CALLS)
        for timed in timed_sides:
            for variant, size in timed.file.counted(names.of_class(case.name, workload, suffix)):
                if samples := plan.samples(case, workload, timed.target, variant):
                    blank = _Group(case, workload, suffix, size, metrics)
                    group = groups.setdefault((case, workload, suffix, size), blank)
                    group.samples[SamplerEntry(timed.side, case.name, variant, size, workload)] = samples
    return list(groups.values())


def _time_groups(
    groups: list[_Group], timed_sides: list[_TimedSide], plan: MeasuringPlan, rows: int
) -> Iterator[_Group]:
    """Time the groups, each on a core of its own, and yield each as it ends."""
    if not groups:
        return
    for group in groups:  # Counting comes first, so that it disturbs no timing.
        if Metric.PYTHON_CALLS in group.metrics:
            group.sampler.count(group.samples, "calls")
    print("Timing. Run nothing else.", file=sys.stderr)
    cores: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for core in _cores(groups, timed_sides[0].side.timing):
        cores.put(core)

    def time(group: _Group) -> _Group:
        core = cores.get()
        budget = SamplingBudget(
            plan.budget, plan.budget_rounds, lambda: _unsettled(group, timed_sides, plan, rows)
        )
        group.sampler.time(group.samples, steady=Metric.STEADY in group.metrics, budget=budget, core=core)
        cores.put(core)
        return group

    with ThreadPool(cores.qsize()) as pool:
        yield from pool.imap_unordered(time, groups)


def _unsettled(
    group: _Group, timed_sides: list[_TimedSide], plan: MeasuringPlan, rows: int
) -> list[UnsettledFigure]:
    """Return the figures that need more samples, on both sides of each comparison that matters.

    A comparison matters if it is of an earlier target with the last one, or if it shows a large change
    between neighbouring targets. `plan.upgrades_from` can narrow down the earlier targets.
    """
    *earlier, last = timed_sides
    upgrades = [(old, last) for old in earlier if not plan.upgrades_from or old.target in plan.upgrades_from]
    policy = Policy()
    return [
        UnsettledFigure(entry, change.metric, change.looks_worse(policy))
        for old, new in {*upgrades, *pairwise(timed_sides)}
        for change in unsettled_changes(group.result(old), group.result(new), policy, rows)
        if (old, new) in upgrades or not 1 / _LARGE_STEP < change.factor < _LARGE_STEP
        for entry in group.samples
        if entry.variant == change.variant and entry.side in (old.side, new.side)
    ]


def _cores(groups: list[_Group], timing: Timing) -> list[int] | list[None]:
    """Return one core for each group that can run at once, as far as memory allows.

    `[None]` means that the groups run one at a time, with no core chosen in advance.
    """
    largest = max(len(group.samples) * _PROCESS_BYTES[group.workload] for group in groups)
    most = min(CORES, len(groups), int(psutil.virtual_memory().available / largest))
    if most <= 1 or timing != Timing.PAIRED:
        return [None]
    return usable_cores()[:most]


def _store(group: _Group, timed_sides: list[_TimedSide]) -> list[str]:
    """Save a group's times in each side's result file, and return a message for each variant that failed."""
    class_name = names.of_class(group.case.name, group.workload, group.class_suffix)
    for timed in timed_sides:
        if cells := group.cells(timed):
            for metric in group.metrics:
                own = {variant: cell for (variant, of), cell in cells.items() if of == metric}
                timed.file.put(class_name, metric, group.size, own, timed.runtime)
            timed.file.save()
    targets = {timed.side: timed.target for timed in timed_sides}
    return [
        f"{group.case.name}.{entry.variant} failed on {targets[entry.side]}: {error}"
        for entry, error in group.sampler.dropped.items()
        if isinstance(error, JobFailed)
    ]
