"""Takes one sample each of several variants or sides: together on one core, or else in turn.

A shared machine's speed changes from one second to the next. Processes that take turns on one core, a few
milliseconds at a time, meet the same changes, so the ratio of their times is far steadier than either time.
"""

import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tf_retracing.bench.measure.cores import hold_to_core
from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.measure.side import Job, JobFailed, Side
from tf_retracing.bench.measure.turns import Turns
from tf_retracing.bench.metrics import Metric
from tf_retracing.recording.phases import Phase

Key = TypeVar("Key")
Answer = Reading | Skipped | JobFailed
# Each turn starts with cold caches, which costs some variants more than others. Turns this long hide that.
LONG_TURN_SECONDS = 0.05
STEADY_SECONDS = 0.1  # A single pass of a millisecond is mostly the timer's and the scheduler's noise.
# Two sides of one variant lose alike, and a verdict on them needs the steadier ratio of many short turns.
SHORT_TURN_SECONDS = 0.005
STEADY_SECONDS_OF_SIDES = 0.3
# A pass that mostly waits would take an age to use that much CPU, so the wall clock ends its lap too.
_STRETCH_FOR_EACH_PARTNER, _LEAST_STRETCH = 3, 5


@dataclass(frozen=True)
class Participant:
    side: Side
    subject: Message
    expected_seconds: Mapping[Metric, float] = field(default_factory=dict)  # Of CPU, in each lap.


def in_turn(entrants: Mapping[Key, Participant], timeout: float, *, steady: bool) -> dict[Key, Answer]:
    """By the wall clock, on any core."""
    return {
        key: together({key: entrant}, None, timeout, steady=steady)[key] for key, entrant in entrants.items()
    }


def together(
    entrants: Mapping[Key, Participant], core: int | None, timeout: float, *, steady: bool
) -> dict[Key, Answer]:
    """A time is the process's CPU time and its waiting: what it would have taken with the core to itself."""
    has_sides = len({each.side for each in entrants.values()}) > 1
    steady_seconds = STEADY_SECONDS_OF_SIDES if has_sides else STEADY_SECONDS
    wall_seconds = steady_seconds * max(_LEAST_STRETCH, _STRETCH_FOR_EACH_PARTNER * len(entrants))
    request: Message = {"job": "time", "steady_seconds": steady_seconds, "steady_wall_seconds": wall_seconds}
    # The wall clock also runs during a partner's turns.
    request["phase_clock"] = "perf_counter" if core is None else "process_time"
    outcomes: dict[Key, Answer] = {}
    with contextlib.ExitStack() as stack:
        jobs: dict[Key, Job] = {
            key: stack.enter_context(each.side.job({**each.subject, **request}))
            for key, each in entrants.items()
        }

        def survivors(answers: Mapping[Key, Answer]) -> dict[Key, Message]:
            for key, answer in answers.items():
                if isinstance(answer, Exception):
                    outcomes[key] = answer
                    jobs.pop(key).stop()
            return {key: answer for key, answer in answers.items() if isinstance(answer, dict)}

        survivors(_await(jobs, timeout))
        if core is not None:
            _hold(jobs, core)
        readings: dict[Key, Reading] = {key: {"laps": {}} for key in survivors(_run_freely(jobs, timeout))}
        for metric in (Metric.COLD, Metric.STEADY) if steady else (Metric.COLD,):
            if core is None:
                laps = _run_freely(jobs, timeout)
            else:
                expected = {key: entrants[key].expected_seconds.get(metric, 1) for key in jobs}
                turn_seconds = SHORT_TURN_SECONDS if has_sides else LONG_TURN_SECONDS
                laps = _shared_lap(jobs, expected, turn_seconds, timeout)
            for key, lap in survivors(laps).items():
                seconds = lap["ended"] - lap["started"] if core is None else lap["cpu"] + lap["waiting"]
                readings[key][metric] = seconds / lap["passes"]
                readings[key]["laps"][metric] = lap["cpu"]
                if metric == Metric.COLD:
                    readings[key][Metric.MEMORY] = lap["memory"]
                    readings[key]["phases"] = _with_the_rest(lap["phases"], seconds)
    return {**readings, **outcomes}


def _with_the_rest(phases: Mapping[str, float], seconds: float) -> dict[str, float]:
    """Add to `other` what the process's own CPU clock leaves out: its waiting, and its children's work."""
    if not phases:
        return {}
    named = sum(spent for phase, spent in phases.items() if phase != Phase.OTHER)
    return {**phases, Phase.OTHER: max(seconds - named, 0)}


def _hold(jobs: Mapping[Key, Job], core: int) -> None:
    for process in (job.process for job in jobs.values() if job.process):
        with contextlib.suppress(ProcessLookupError):  # Its job reports that it died.
            hold_to_core(process.pid, core)


def _run_freely(jobs: Mapping[Key, Job], timeout: float) -> dict[Key, Answer]:
    for job in jobs.values():
        job.proceed()
    return _await(jobs, timeout)


def _shared_lap(
    jobs: Mapping[Key, Job], expected_seconds: Mapping[Key, float], turn_seconds: float, timeout: float
) -> dict[Key, Answer]:
    pids = {key: job.process.pid for key, job in jobs.items() if job.process}
    with Turns({pid: expected_seconds[key] for key, pid in pids.items()}, turn_seconds) as turns:
        for job in jobs.values():
            job.proceed()
        laps = _await(jobs, timeout, lambda busy: turns.advance([pids[key] for key in busy]))
    for key, lap in laps.items():
        if isinstance(lap, dict):
            lap["waiting"] = turns.watches[pids[key]].seconds(lap["started"], lap["ended"])
    return laps


def _await(
    jobs: Mapping[Key, Job],
    timeout: float,
    meanwhile: Callable[[list[Key]], None] = lambda busy: time.sleep(0.02),
) -> dict[Key, Answer]:
    """Each job's next message. Sharing a core stretches them all, so they share their time limits too."""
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
