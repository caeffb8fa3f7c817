"""Runs a measuring plan in steps that can be resumed: asv counts each target, and then all are timed."""

import contextlib
import fcntl
import sys
from collections.abc import Iterator

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.metrics import SAMPLED
from tf_retracing.errors import UsageError
from tools.asv_driver import commands
from tools.asv_driver.commands import CommitOnVersion
from tools.asv_driver.machine import register_machine
from tools.paths import WORK
from tools.suite.plan import Journal, MeasuringPlan
from tools.suite.timing import time_in_pairs


def run_plan(*plans: MeasuringPlan) -> list[str]:
    """Run what is left of each plan in turn, and return a message for each problem."""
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
    """Hold the checkout's lock. Two runs would share asv's environments, and disturb each other's times."""
    WORK.mkdir(exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError("Another run is measuring in this checkout. Wait for it, or stop it.") from None
        yield


def _run(plan: MeasuringPlan, journal: Journal, machine: str) -> Iterator[str]:
    load_results(plan.results)  # asv would stop on a damaged file too, but later and less clearly.
    paired = []
    for position, target in enumerate(plan.targets, start=1):
        is_done = str(target) in journal.problems
        print(
            f"[{position}/{len(plan.targets)}] {target}{' (done earlier)' if is_done else ''}",
            file=sys.stderr,
        )
        try:
            if not is_done:
                journal.note(str(target), _run_asv(plan, target, machine))
        except UsageError as error:
            yield str(error)
        else:
            if target.version:
                paired.append(target)
    if paired and plan.rounds and plan.cases:
        yield from time_in_pairs(plan, paired, journal, machine)
    yield from (problem for problems in journal.problems.values() for problem in problems)


def _run_asv(plan: MeasuringPlan, target: CommitOnVersion, machine: str) -> list[str]:
    """Have asv count a target. asv also times the working tree, which is measured alone."""
    timed = SAMPLED if plan.rounds and not target.version else ()
    rounds = plan.rounds if timed else 1
    status = commands.run(target, plan.selection(*timed), plan.results, machine=machine, rounds=rounds)
    return [f"Some benchmarks failed on {target}. The others are kept."] if status else []
