"""Times a plan's targets in pairs, in asv's environments, and stores the times among asv's results."""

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
from tf_retracing.bench.commits import export, git
from tf_retracing.bench.compare.judge import unsettled_changes
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.measure.cores import CORES, usable_cores
from tf_retracing.bench.measure.sampling import Entry, Question, Sampler, SamplingBudget
from tf_retracing.bench.measure.side import JobFailed, Side, SideSetup
from tf_retracing.bench.metrics import SAMPLED, Metric, Timing
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.case import Workload
from tools.asv_driver.commands import CommitOnVersion, python_of
from tools.asv_driver.times import ResultFile
from tools.suite.plan import Journal, MeasuringPlan

# A side calls into its commit's package here, which the first release laid out otherwise.
_PAIRABLE = "src/tf_retracing/bench/measure/passes.py"
_PROCESS_BYTES = {"small": 130e6, "real": 800e6}  # What a sample adds to the process that it is forked from.
_LARGE_STEP = 1.25  # Between neighbouring versions, a change of this factor is worth settling.


@dataclass(frozen=True, eq=False)
class _TimedSide:
    target: CommitOnVersion
    side: Side
    runtime: dict[str, str]
    file: ResultFile


@dataclass(frozen=True, eq=False)
class _Group:
    """What is timed together: the variants of a case, at one size, on every target."""

    case: CaseInfo
    workload: Workload
    class_end: str
    size: int
    metrics: list[Metric]
    samples: dict[Entry, int] = field(default_factory=dict)
    sampler: Sampler = field(default_factory=Sampler)

    def __str__(self) -> str:
        return f"{self.case.name}, {self.workload} workload, size {self.size}"

    def cells(self, party: _TimedSide) -> dict[tuple[str, Metric], Cell]:
        return {
            (entry.variant, metric): cell
            for entry in self.samples
            if entry.side is party.side
            for metric, cell in self.sampler.cells(entry, self.metrics).items()
        }

    def result(self, party: _TimedSide) -> CaseResult:
        cells, baselines = self.cells(party), self.case.baselines
        return CaseResult(self.case.name, self.size, "", party.runtime, cells=cells, baselines=baselines)


def can_be_paired(target: CommitOnVersion) -> bool:
    return bool(target.version and git("ls-tree", target.commit, _PAIRABLE))


def time_in_pairs(
    plan: MeasuringPlan, targets: list[CommitOnVersion], journal: Journal, machine: str
) -> Iterator[str]:
    """Notes each group in the journal as it ends, and yields a message for a target that can't start."""
    with contextlib.ExitStack() as stack:
        parties = []
        for target, side in _sides(targets, stack).items():
            assert target.version
            file = ResultFile(plan.results, machine, target.commit, target.version.asv_environment)
            try:
                parties.append(_TimedSide(target, side, {**side.describe(), "run": journal.run_id}, file))
            except JobFailed as error:
                yield f"{target} can't be timed: {error}"
        groups = _groups(plan, parties)
        rows = len(SAMPLED) * sum(len({entry.variant for entry in group.samples}) for group in groups)
        left = [group for group in groups if str(group) not in journal.problems]
        for done, group in enumerate(_timed(left, parties, plan, rows), len(groups) - len(left) + 1):
            journal.note(str(group), _store(group, parties))
            samples = max(group.result(party).sample_count for party in parties)
            print(f"Timed {done} of {len(groups)}: {group}, samples: {samples}", file=sys.stderr)


def _sides(targets: list[CommitOnVersion], stack: contextlib.ExitStack) -> dict[CommitOnVersion, Side]:
    """asv keeps one environment for a version, so each commit's package is lent to it from a copy."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for commit in {target.commit for target in targets}:
        export(commit, folder / commit)

    def setting(target: CommitOnVersion) -> SideSetup:
        tree = folder / target.commit
        packages = {"tf_retracing": tree / "src/tf_retracing", "tf_retracing.cases": tree / "cases"}
        return SideSetup(str(python_of(target)), packages)

    return {target: stack.enter_context(Side(setting(target))) for target in targets}


def _groups(plan: MeasuringPlan, parties: list[_TimedSide]) -> list[_Group]:
    classes = [
        (case, load, end) for case in plan.cases for load in plan.workloads for end in plan.class_ends(load)
    ]
    groups: dict[object, _Group] = {}
    for case, workload, end in classes:
        metrics = names.timed_metrics(case, workload, end)
        if plan.python_calls == "timed" and end == names.DEFAULT_SIZE:
            metrics.append(Metric.PYTHON_CALLS)
        for party in parties:
            for variant, size in party.file.counted(names.of_class(case.name, workload, end)):
                if samples := plan.samples(case, workload, party.target, variant):
                    blank = _Group(case, workload, end, size, metrics)
                    group = groups.setdefault((case, workload, end, size), blank)
                    group.samples[Entry(party.side, case.name, variant, size, workload)] = samples
    return list(groups.values())


def _timed(
    groups: list[_Group], parties: list[_TimedSide], plan: MeasuringPlan, rows: int
) -> Iterator[_Group]:
    """Each group has a core to itself, and is yielded when it ends."""
    if not groups:
        return
    for group in groups:  # First, so that it disturbs no timing.
        if Metric.PYTHON_CALLS in group.metrics:
            group.sampler.count(group.samples, "calls")
    print("Timing. Run nothing else.", file=sys.stderr)
    cores: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for core in _cores(groups, parties[0].side.timing):
        cores.put(core)

    def time(group: _Group) -> _Group:
        core = cores.get()
        budget = SamplingBudget(
            plan.budget, plan.budget_rounds, lambda: _unsettled(group, parties, plan, rows)
        )
        group.sampler.time(group.samples, steady=Metric.STEADY in group.metrics, budget=budget, core=core)
        cores.put(core)
        return group

    with ThreadPool(cores.qsize()) as pool:
        yield from pool.imap_unordered(time, groups)


def _unsettled(group: _Group, parties: list[_TimedSide], plan: MeasuringPlan, rows: int) -> list[Question]:
    """Both sides of each open question about an upgrade to the last target, or about a large step."""
    *earlier, last = parties
    upgrades = [(old, last) for old in earlier if not plan.upgrades_from or old.target in plan.upgrades_from]
    policy = Policy()
    return [
        Question(entry, change.metric, change.looks_worse(policy))
        for old, new in {*upgrades, *pairwise(parties)}
        for change in unsettled_changes(group.result(old), group.result(new), policy, rows)
        if (old, new) in upgrades or not 1 / _LARGE_STEP < change.factor < _LARGE_STEP
        for entry in group.samples
        if entry.variant == change.variant and entry.side in (old.side, new.side)
    ]


def _cores(groups: list[_Group], timing: Timing) -> list[int] | list[None]:
    """None stands for whichever core is idlest."""
    largest = max(len(group.samples) * _PROCESS_BYTES[group.workload] for group in groups)
    most = min(CORES, len(groups), int(psutil.virtual_memory().available / largest))
    if most <= 1 or timing != Timing.PAIRED:
        return [None]
    return usable_cores()[:most]


def _store(group: _Group, parties: list[_TimedSide]) -> list[str]:
    """Returns a message for each variant that failed."""
    class_name = names.of_class(group.case.name, group.workload, group.class_end)
    for party in parties:
        if cells := group.cells(party):
            for metric in group.metrics:
                own = {variant: cell for (variant, of), cell in cells.items() if of == metric}
                party.file.put(class_name, metric, group.size, own, party.runtime)
            party.file.save()
    targets = {party.side: party.target for party in parties}
    return [
        f"{group.case.name}.{entry.variant} failed on {targets[entry.side]}: {error}"
        for entry, error in group.sampler.dropped.items()
        if isinstance(error, JobFailed)
    ]
