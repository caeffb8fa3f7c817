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
from tf_retracing.bench.measure.waiting import POLL_SECONDS, WaitingMeter, sleepers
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
SLIGHT_WAITING = 0.01  # Up to this share of its CPU time, a job's waiting isn't worth a run alone.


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
    itself. A wait passes during the others' turns, so a participant that waits runs again alone, and its
    waiting is taken from that run. With a `core` of None, nothing is pinned and times are by the wall clock.
    """
    has_sides = len({participant.side for participant in participants.values()}) > 1
    steady_seconds = STEADY_SECONDS_OF_SIDES if has_sides else STEADY_SECONDS
    turn_seconds = SHORT_TURN_SECONDS if has_sides else LONG_TURN_SECONDS
    stages = (Metric.COLD, Metric.STEADY) if steady else (Metric.COLD,)
    this_round = _Round(core, timeout, stages, steady_seconds, turn_seconds)
    outcomes: dict[Key, Answer] = {}
    for key, shared in this_round.run(participants).items():
        alone = shared
        if isinstance(shared, dict) and any(report.get("has_hidden_waits") for report in shared.values()):
            alone = this_round.run_alone(participants[key], shared)
        outcomes[key] = (
            _reading(shared, alone) if isinstance(shared, dict) and isinstance(alone, dict) else alone
        )
    return outcomes


@dataclass(frozen=True)
class _Round:
    """The settings with which the jobs of one round are run."""

    core: int | None
    timeout: float
    stages: tuple[Metric, ...]
    steady_seconds: float
    turn_seconds: float

    def run(self, participants: Mapping[Key, Participant]) -> dict[Key, Answer]:
        """Run a job for each participant. Return its report of each stage, or the error that ended it."""
        wall_factor = max(_LEAST_WALL_FACTOR, _WALL_FACTOR_PER_PROCESS * len(participants))
        request = {
            "job": "time",
            "steady_seconds": self.steady_seconds,
            "steady_wall_seconds": self.steady_seconds * wall_factor,
            # On a shared core, phases need the CPU clock, since the wall clock also runs in others' turns.
            "phase_clock": "perf_counter" if self.core is None else "process_time",
        }
        failures: dict[Key, Answer] = {}
        with contextlib.ExitStack() as stack:
            jobs: dict[Key, JobProcess] = {
                key: stack.enter_context(participant.side.job({**participant.subject, **request}))
                for key, participant in participants.items()
            }

            def survivors(answers: Mapping[Key, Answer]) -> dict[Key, Message]:
                for key, answer in answers.items():
                    if isinstance(answer, Exception):
                        failures[key] = answer
                        jobs.pop(key).stop()
                return {key: answer for key, answer in answers.items() if isinstance(answer, dict)}

            survivors(_await(jobs, self.timeout))
            if self.core is not None:
                _pin(jobs, self.core)
            reports: dict[Key, Reading] = {key: {} for key in survivors(_run_freely(jobs, self.timeout))}
            for stage in self.stages:
                expected = {key: participants[key].expected_seconds.get(stage, 1) for key in jobs}
                for key, report in survivors(self._run_stage(jobs, expected)).items():
                    reports[key][stage] = report
        return {**reports, **failures}

    def run_alone(self, participant: Participant, shared: Mapping[str, Message]) -> Answer:
        """Run a job with no partner, given its reports from the run that had partners.

        On one core, tf.data's autotuner now and then oversleeps by up to a second. So a wait that neither
        the shared run nor a reader accounts for must show in a second run too.
        """
        [first] = self.run({0: participant}).values()
        if isinstance(first, Exception) or not any(_is_a_surprise(first[s], shared[s]) for s in self.stages):
            return first
        [second] = self.run({0: participant}).values()
        if isinstance(second, Exception):
            return second
        return {stage: min(first[stage], second[stage], key=_waiting_per_pass) for stage in self.stages}

    def _run_stage(self, jobs: Mapping[Key, JobProcess], expected: Mapping[Key, float]) -> dict[Key, Answer]:
        if self.core is None:
            return _run_freely(jobs, self.timeout)
        if len(jobs) == 1:
            return _run_alone(jobs, self.timeout)
        return _run_taking_turns(jobs, expected, self.turn_seconds, self.timeout)


def _waiting_per_pass(report: Message) -> float:
    return report["waiting"] / report["passes"]


def _is_a_surprise(alone: Message, shared: Message) -> bool:
    """Return whether the lone run waited over twice as long as both the shared run and its own readers."""
    expected = max(_waiting_per_pass(shared), alone["reader_wait"] / alone["passes"])
    return _waiting_per_pass(alone) > 2 * expected + SLIGHT_WAITING * alone["cpu"] / alone["passes"]


def _reading(shared: Mapping[str, Message], alone: Mapping[str, Message]) -> Reading:
    """Return a sample, from the CPU time of a job that shared its core and the waiting of one that didn't."""
    reading: Reading = {"cpu_seconds": {}, "waiting": {}, Metric.MEMORY: shared[Metric.COLD]["memory"]}
    for stage, report in shared.items():
        seconds = (report["ended"] - report["started"]) / report["passes"]
        if "waiting" in report:
            cpu, own = report["cpu"] / report["passes"], alone[stage]
            # A busy machine slows the main thread, so that even a slow reader may never hold it up.
            seconds = max(cpu + _waiting_per_pass(own), own.get("reader_wait", 0) / own["passes"])
            reading["waiting"][stage] = seconds - cpu
        reading[stage], reading["cpu_seconds"][stage] = seconds, report["cpu"]
    reading["phases"] = _with_the_rest(shared[Metric.COLD]["phases"], reading[Metric.COLD])
    return reading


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
    """Run one stage of every job, in turns on their core. Add each job's waiting to its report."""
    pids = {key: job.process.pid for key, job in jobs.items() if job.process}
    with TurnScheduler({pid: expected_seconds[key] for key, pid in pids.items()}, turn_seconds) as turns:
        for job in jobs.values():
            job.proceed()
        reports = _await(jobs, timeout, lambda busy: turns.advance([pids[key] for key in busy]))
    asleep = sleepers(pids.values())
    for key, report in reports.items():
        if isinstance(report, dict):
            meter = turns.watches[pids[key]]
            report["waiting"] = meter.seconds(report["started"], report["ended"])
            is_slight = report["waiting"] <= SLIGHT_WAITING * report["cpu"]
            report["has_hidden_waits"] = bool(meter.readers - asleep) or not is_slight
    return reports


def _run_alone(jobs: Mapping[Key, JobProcess], timeout: float) -> dict[Key, Answer]:
    """Run one stage of a lone job, which is never stopped. Add its waiting and its readers' to the report."""
    [(key, job)] = jobs.items()
    meter = WaitingMeter(job.process.pid if job.process else 0)

    def poll(busy: list[Key]) -> None:
        meter.poll(with_readers=True)
        time.sleep(POLL_SECONDS)

    job.proceed()
    report = _await(jobs, timeout, poll)[key]
    if isinstance(report, dict):
        report["waiting"] = meter.seconds(report["started"], report["ended"])
        report["reader_wait"] = meter.longest_reader_wait(report["started"], report["ended"])
    return {key: report}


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
