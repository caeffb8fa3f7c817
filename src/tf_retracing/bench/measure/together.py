"""Takes one sample each of several variants or sides: together on one core, or else in turn.

A shared machine's speed changes from one second to the next. Processes that take turns on one core, a few
milliseconds at a time, meet the same changes, so the ratio of their times is far steadier than either time.
"""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.server import Message
from tf_retracing.bench.measure.side import Job, JobFailed, Side
from tf_retracing.bench.measure.turns import arrange_turns
from tf_retracing.bench.measure.waiting import Waiting
from tf_retracing.bench.metrics import Metric

Key = TypeVar("Key")
Answer = Reading | Skipped | JobFailed
LOOK_SECONDS = 0.001  # Between looks for waiting, for each process on the core.


@dataclass(frozen=True)
class Entrant:
    side: Side
    subject: Message
    expected_seconds: float | None = None  # Of CPU, in its cold pass.


def in_turn(entrants: Mapping[Key, Entrant], timeout: float, *, steady: bool) -> dict[Key, Answer]:
    """By the wall clock, on any core."""
    return {
        key: together({key: entrant}, None, timeout, steady=steady)[key] for key, entrant in entrants.items()
    }


def together(
    entrants: Mapping[Key, Entrant], core: int | None, timeout: float, *, steady: bool
) -> dict[Key, Answer]:
    """A time is the process's CPU time and its waiting: what it would have taken with the core to itself."""
    outcomes: dict[Key, Answer] = {}
    with contextlib.ExitStack() as stack:
        jobs: dict[Key, Job] = {
            key: stack.enter_context(each.side.job({**each.subject, "job": "time", "core": core}))
            for key, each in entrants.items()
        }

        def answers(*, is_watched: bool) -> dict[Key, Message]:
            found = _await(jobs, timeout, is_watched=is_watched)
            for key, answer in found.items():
                if isinstance(answer, Exception):
                    outcomes[key] = answer
                    jobs.pop(key).stop()
            return {key: answer for key, answer in found.items() if isinstance(answer, dict)}

        readings: dict[Key, Reading] = {key: {} for key in answers(is_watched=False)}
        if core is not None:
            expected = {
                job.process: entrants[key].expected_seconds for key, job in jobs.items() if job.process
            }
            # Cold caches cost two sides of one variant alike, and short turns make their ratio steadier.
            arrange_turns(expected, are_long=len({each.side for each in entrants.values()}) == 1)
        for metric in (Metric.COLD, Metric.STEADY) if steady else (Metric.COLD,):
            for job in jobs.values():
                job.proceed()
            for key, lap in answers(is_watched=core is not None).items():
                seconds = lap["ended"] - lap["started"] if core is None else lap["cpu"] + lap["waiting"]
                readings[key][metric] = seconds / lap["passes"]
                if metric == Metric.COLD:
                    readings[key] |= {Metric.MEMORY: lap["memory"], "cpu": lap["cpu"]}
    return {**readings, **outcomes}


def _await(jobs: Mapping[Key, Job], timeout: float, *, is_watched: bool) -> dict[Key, Answer]:
    """Each job's next message. Sharing a core stretches them all, so they share their time limits too."""
    deadline = time.monotonic() + timeout * len(jobs)
    watches = {key: Waiting(job.process.pid) for key, job in jobs.items() if is_watched and job.process}
    while (
        busy := [key for key, job in jobs.items() if not job.has_message()]
    ) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS * len(jobs) if watches else 0.02)
        for key in watches.keys() & busy:
            watches[key].look()
    answers: dict[Key, Answer] = {key: JobFailed(f"no result after {timeout:g} s") for key in busy}
    for key in (key for key in jobs if key not in busy):
        try:
            answers[key] = message = jobs[key].receive(0)
        except (Skipped, JobFailed) as error:
            answers[key] = error
        else:
            if key in watches:
                message["waiting"] = watches[key].seconds(message["started"], message["ended"])
    return answers
