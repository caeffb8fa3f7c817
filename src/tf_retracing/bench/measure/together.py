"""Takes one sample each of several variants or sides: together on one core, or else in turn.

A shared machine's speed changes from one second to the next. Processes that take short turns on one core
meet the same changes, so the ratio of their times is far steadier than either time.
"""

import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tf_retracing.bench.measure.cores import pin_to_core
from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.measure.side import JobFailed, JobProcess, Side
from tf_retracing.bench.measure.turns import TurnScheduler
from tf_retracing.bench.metrics import Metric
from tf_retracing.recording.phases import Phase

Key = TypeVar("Key")
Answer = Reading | Skipped | JobFailed
# Each turn starts with cold caches, which costs some variants more than others. Turns this long hide that.
LONG_TURN_SECONDS = 0.05
STEADY_SECONDS = 0.1  # A single pass of a millisecond is mostly the timer's and the scheduler's noise.
# When one variant runs on two sides, cold caches cost both the same. So the turns can be short, which gives
# the steadier ratio that a verdict needs.
SHORT_TURN_SECONDS = 0.005
STEADY_SECONDS_OF_SIDES = 0.3
# The steady passes repeat until they have used STEADY_SECONDS, or STEADY_SECONDS_OF_SIDES, of CPU time. That
# would take very long if they mostly wait, so they also end after a multiple of that time by the wall clock.
_WALL_FACTOR_PER_PROCESS, _LEAST_WALL_FACTOR = 3, 5


@dataclass(frozen=True)
class Participant:
    """A variant on a side that takes part in a round."""

    side: Side
    subject: Message
    expected_seconds: Mapping[Metric, float] = field(default_factory=dict)  # CPU time in each stage.


def in_turn(participants: Mapping[Key, Participant], timeout: float, *, steady: bool) -> dict[Key, Answer]:
    """Take one sample of each participant, one after another, by the wall clock on any core."""
    return {
        key: together({key: participant}, None, timeout, steady=steady)[key]
        for key, participant in participants.items()
    }


def together(
    participants: Mapping[Key, Participant], core: int | None, timeout: float, *, steady: bool
) -> dict[Key, Answer]:
    """Take one sample of each participant, all at once on one core.

    A time is the process's CPU time plus its waiting, which is what it would have taken with the core to
    itself. With a `core` of None, nothing is pinned and times are read from the wall clock.
    """
    has_sides = len({participant.side for participant in participants.values()}) > 1
    steady_seconds = STEADY_SECONDS_OF_SIDES if has_sides else STEADY_SECONDS
    wall_seconds = steady_seconds * max(_LEAST_WALL_FACTOR, _WALL_FACTOR_PER_PROCESS * len(participants))
    request: Message = {"job": "time", "steady_seconds": steady_seconds, "steady_wall_seconds": wall_seconds}
    # On a shared core, phases need the CPU clock, since the wall clock also runs during the others' turns.
    request["phase_clock"] = "perf_counter" if core is None else "process_time"
    outcomes: dict[Key, Answer] = {}
    with contextlib.ExitStack() as stack:
        jobs: dict[Key, JobProcess] = {
            key: stack.enter_context(participant.side.job({**participant.subject, **request}))
            for key, participant in participants.items()
        }

        def survivors(answers: Mapping[Key, Answer]) -> dict[Key, Message]:
            for key, answer in answers.items():
                if isinstance(answer, Exception):
                    outcomes[key] = answer
                    jobs.pop(key).stop()
            return {key: answer for key, answer in answers.items() if isinstance(answer, dict)}

        survivors(_await(jobs, timeout))
        if core is not None:
            _pin(jobs, core)
        readings: dict[Key, Reading] = {
            key: {"cpu_seconds": {}} for key in survivors(_run_freely(jobs, timeout))
        }
        for metric in (Metric.COLD, Metric.STEADY) if steady else (Metric.COLD,):
            if core is None:
                reports = _run_freely(jobs, timeout)
            else:
                expected = {key: participants[key].expected_seconds.get(metric, 1) for key in jobs}
                turn_seconds = SHORT_TURN_SECONDS if has_sides else LONG_TURN_SECONDS
                reports = _run_taking_turns(jobs, expected, turn_seconds, timeout)
            for key, report in survivors(reports).items():
                seconds = (
                    report["ended"] - report["started"] if core is None else report["cpu"] + report["waiting"]
                )
                readings[key][metric] = seconds / report["passes"]
                readings[key]["cpu_seconds"][metric] = report["cpu"]
                if metric == Metric.COLD:
                    readings[key][Metric.MEMORY] = report["memory"]
                    readings[key]["phases"] = _with_the_rest(report["phases"], seconds)
    return {**readings, **outcomes}


def _with_the_rest(phases: Mapping[str, float], seconds: float) -> dict[str, float]:
    """Return the phases, with `other` set so that they add up to `seconds`.

    `other` then includes what the process's own CPU clock leaves out: its waiting, and its children's work.
    """
    named = sum(spent for phase, spent in phases.items() if phase != Phase.OTHER)
    return {**phases, Phase.OTHER: max(seconds - named, 0)}


def _pin(jobs: Mapping[Key, JobProcess], core: int) -> None:
    for process in (job.process for job in jobs.values() if job.process):
        with contextlib.suppress(ProcessLookupError):  # Its job reports that it died.
            pin_to_core(process.pid, core)


def _run_freely(jobs: Mapping[Key, JobProcess], timeout: float) -> dict[Key, Answer]:
    for job in jobs.values():
        job.proceed()
    return _await(jobs, timeout)


def _run_taking_turns(
    jobs: Mapping[Key, JobProcess], expected_seconds: Mapping[Key, float], turn_seconds: float, timeout: float
) -> dict[Key, Answer]:
    """Run one stage of every job, in turns on their core. Add to each report the time spent waiting."""
    pids = {key: job.process.pid for key, job in jobs.items() if job.process}
    with TurnScheduler({pid: expected_seconds[key] for key, pid in pids.items()}, turn_seconds) as turns:
        for job in jobs.values():
            job.proceed()
        reports = _await(jobs, timeout, lambda busy: turns.advance([pids[key] for key in busy]))
    for key, report in reports.items():
        if isinstance(report, dict):
            report["waiting"] = turns.watches[pids[key]].seconds(report["started"], report["ended"])
    return reports


def _await(
    jobs: Mapping[Key, JobProcess],
    timeout: float,
    meanwhile: Callable[[list[Key]], None] = lambda busy: time.sleep(0.02),
) -> dict[Key, Answer]:
    """Wait for each job's next message. Sharing a core slows them all, so their time limits are added up."""
    deadline = time.monotonic() + timeout * len(jobs)
    while (
        busy := [key for key, job in jobs.items() if not job.has_message()]
    ) and time.monotonic() < deadline:
        meanwhile(busy)
    answers: dict[Key, Answer] = {key: JobFailed(f"no result after {timeout:g} s") for key in busy}
    for key in (key for key in jobs if key not in busy):
        try:
            answers[key] = jobs[key].receive(0)
        except (Skipped, JobFailed) as error:
            answers[key] = error
    return answers
