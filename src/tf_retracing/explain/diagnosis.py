"""Gathers the problems and the notes of all a program's processes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain import ignoring, notes, rule
from tf_retracing.explain.big_graphs import large_constants, unrolled_loops
from tf_retracing.explain.builds import joined
from tf_retracing.explain.faults import Fault, judge_builds
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.mistakes import mistake_problems
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.waste import waste_problems
from tf_retracing.recording import Recording
from tf_retracing.recording.calls import Observed


class Diagnosis(NamedTuple):
    """The problems that a recording shows, and the notes on it."""

    problems: list[Problem]  # Wrong answers and errors, and then the costliest first.
    ignored: list[Problem]  # Those that a comment on their line turns into a note.
    harmless: list[str]  # Notes on what was seen and is no finding.
    blind_spots: list[str]  # Notes on what couldn't be seen.

    @property
    def findings(self) -> list[Finding]:
        """Return the findings of the problems that aren't ignored."""
        return [problem.finding for problem in self.problems]


def diagnose(processes: Sequence[Recording], directory: Path, *, strict: bool = False) -> Diagnosis:
    """Find and rank the problems in some recordings.

    Files under `directory` are named relative to it. If `strict`, every repeat is a problem, however
    harmless.
    """
    faults: list[tuple[Fault, Recording]] = []
    harmless: list[str] = []
    blind_spots: list[str] = []
    for process in processes:
        judgement = judge_builds(process.builds, strict=strict)
        faults += [(fault, process) for fault in judgement.faults]
        harmless += dict.fromkeys(notes.harmless_notes(process, judgement, directory))
        blind_spots += dict.fromkeys(notes.blind_spots(process))
    waste = waste_problems(faults, joined(process.builds for process in processes), directory)
    wasted = {build for fault, _ in faults for build in fault.wasted}
    loops, loop_notes = unrolled_loops(processes, wasted, directory)
    costly = [*waste, *loops, *large_constants(processes, wasted, directory)]
    problems = [*mistake_problems(processes, directory), *sorted(costly, key=_cost, reverse=True)]
    ignore_notes = [note for problem in problems if (note := ignoring.note_on(problem.finding, directory))]
    return Diagnosis(
        [problem for problem in problems if not ignoring.is_ignored(problem.finding, directory)],
        [problem for problem in problems if ignoring.is_ignored(problem.finding, directory)],
        [*ignore_notes, *loop_notes, *notes.combined(harmless)],
        notes.combined(blind_spots),
    )


def find_problems(processes: Sequence[Recording], observed: Observed | None = None) -> list[Problem]:
    """Return the problems for `fix` to work on, each with what the trial observed."""
    problems = diagnose(processes, Path.cwd()).problems
    return [replace(problem, observed=observed or Observed()) for problem in problems]


def _cost(problem: Problem) -> float:
    return problem.finding.seconds + problem.finding.memory_bytes / rule.BYTES_A_SECOND
