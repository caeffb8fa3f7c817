"""Runs a measuring plan with one `asv run` for each target, so that an interrupted plan can be resumed."""

import contextlib
import fcntl
import sys
from collections.abc import Iterator

from tf_retracing.bench.asv.files import load_results
from tf_retracing.errors import UsageError
from tools.asv_driver import commands
from tools.asv_driver.machine import register_machine
from tools.paths import WORK
from tools.suite.plan import Journal, MeasuringPlan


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
    for position, target in enumerate(plan.targets, start=1):
        is_done = str(target) in journal.problems
        print(
            f"[{position}/{len(plan.targets)}] {target}{' (done earlier)' if is_done else ''}",
            file=sys.stderr,
        )
        if is_done:
            continue
        try:
            status = commands.run(target, plan.selection(), plan.results, machine=machine, rounds=plan.rounds)
        except UsageError as error:
            yield str(error)
        else:
            failure = f"Some benchmarks failed on {target}. The others are kept."
            journal.note(str(target), [failure] if status else [])
    yield from (problem for problems in journal.problems.values() for problem in problems)
