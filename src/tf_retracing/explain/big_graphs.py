"""Findings about one costly graph: a Python loop that was unrolled into it, or an array that was copied."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain import rule
from tf_retracing.explain.advice import advice_for
from tf_retracing.explain.builds import grouped, root_of
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import SHOWN_CHANGES, Finding
from tf_retracing.explain.places import function_name, place, short_path
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy import big_graphs as remedies
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.recording import Build, CopiedArray, Loop, Recording, Site


class _Unrolled(NamedTuple):
    loop: Loop
    build: Build
    process: int

    @property
    def site(self) -> Site | None:
        return self.loop.site or self.build.site


class _Copy(NamedTuple):
    array: CopiedArray
    function: str
    build: Build | None  # None if the trace never ended.
    process: int


def unrolled_loops(
    processes: Sequence[Recording], wasted: set[Build], directory: Path
) -> tuple[list[Problem], list[str]]:
    """Return the problems, and a note for each loop that may repay its unrolling.

    `wasted` has the builds whose cost another finding already counts.
    """
    found = [
        _Unrolled(loop, build, number)
        for number, process in enumerate(processes)
        for build in process.builds
        for loop in build.loops
    ]
    problems, notes = [], []
    for alike in grouped(found, lambda one: (one.site, one.loop.library, one.loop.layer)):
        by_trace = grouped(alike, lambda one: one.build)
        largest = max(by_trace, key=lambda loops: sum(one.loop.operations for one in loops))
        first, operations = largest[0], sum(one.loop.operations for one in largest)
        copies = sum(one.loop.copies for one in largest)  # An outer loop may repeat a short inner one.
        if copies < rule.MANY_COPIES or operations < rule.MANY_OPERATIONS:
            continue
        remedy = remedies.unrolled_loop(first.loop, copies, operations)
        name = function_name(root_of(first.build))
        runs = max(max(one.build.runs, root_of(one.build).runs) for one in alike)
        if runs >= rule.REPAYING_RUNS:
            verdict = f"The graph ran {runs:,} times, usually enough for unrolling to pay."
        elif not runs or first.loop.is_in_graph_loop:
            verdict = f"Its runs couldn't be counted. Unrolling pays after about {rule.REPAYING_RUNS}."
        else:
            builds = list(dict.fromkeys(one.build for one in alike))
            made = sum(count for build in builds for _, count in build.authors)
            seconds = _seconds(builds, wasted) * sum(one.loop.operations for one in alike) / made
            usage = f"The graph ran {runs} time{'s' * (runs > 1)}, too seldom for unrolling to pay."
            remedy = remedy._replace(reason=f"{remedy.reason} {usage}")
            count = len({one.process for one in alike})
            problems.append(
                _problem(Cause.UNROLLED_LOOP, name, first.site, remedy, builds, seconds, count, directory)
            )
            continue
        subject = f"{place(first.site, directory)}: {name}" if first.site else name
        notes.append(f"{subject}: {remedy.reason} {verdict} See cases/{remedy.case}/ on the site.")
    return problems, notes


def large_constants(processes: Sequence[Recording], wasted: set[Build], directory: Path) -> Iterator[Problem]:
    for alike in grouped(_copies(processes), lambda copy: copy.array.site):
        by_trace = grouped(alike, lambda copy: (copy.process, copy.array.build))
        largest = max(by_trace, key=lambda copies: sum(copy.array.size_bytes for copy in copies))
        arrays = sorted((copy.array for copy in largest), key=lambda array: -array.size_bytes)
        if sum(array.size_bytes for array in arrays) < rule.LARGE_CONSTANT_BYTES:
            continue
        builds = list(dict.fromkeys(copy.build for copy in alike if copy.build))
        copied = sum(copy.array.size_bytes for copy in alike if copy.build)
        share = min(copied / max(sum(build.constant_bytes for build in builds), 1), 1)
        held = [copy.array.size_bytes for copy in alike if copy.build and copy.build not in wasted]
        changes = [
            f"{same[0].description}: {same[0].size_bytes / 1e6:,.1f} MB"
            + (f", copied {len(same)} times" if same[1:] else "")
            for same in grouped(arrays, lambda array: array.description)
        ]
        yield _problem(
            Cause.LARGE_CONSTANT,
            largest[0].function,
            arrays[0].site,
            remedies.large_constant(arrays),
            builds,
            _seconds(builds, wasted) * share * min(1, copied / _bytes_worth(builds, copied)),
            len({copy.process for copy in alike}),
            directory,
            changes=tuple(changes[:SHOWN_CHANGES]),
            memory_bytes=sum(held),
        )


def _bytes_worth(builds: Sequence[Build], copied: int) -> float:
    """Weigh a graph's constants and its operations together, since both take time to build."""
    return max(copied + rule.BYTES_AN_OPERATION * sum(build.operations for build in builds), 1)


def _copies(processes: Sequence[Recording]) -> Iterator[_Copy]:
    for number, process in enumerate(processes):
        builds = {build.index: build for build in process.builds}
        # TensorFlow may try a refused array again, with another dtype hint.
        refused = dict.fromkeys(array for array in process.copied_arrays if array.was_refused)
        for array in (*(array for array in process.copied_arrays if not array.was_refused), *refused):
            if begun := process.begun.get(array.build):
                build = builds.get(array.build)
                name = function_name(build) if build else begun.function.name
                yield _Copy(array._replace(site=array.site or begun.site), name, build, number)


def _seconds(builds: Sequence[Build], wasted: set[Build]) -> float:
    """Return the time that it took to trace the graphs, and to optimize those that ran from Python."""
    return sum(build.total_seconds for build in builds if build not in wasted)


def _problem(
    cause: Cause,
    function: str,
    site: Site | None,
    remedy: Remedy,
    builds: Sequence[Build],
    seconds: float,
    processes: int,
    directory: Path,
    changes: tuple[str, ...] = (),
    memory_bytes: int = 0,
) -> Problem:
    finding = Finding(
        function=function,
        cause=cause,
        argument=None,
        file=short_path(site.file, directory) if site else None,
        line=site.line if site else None,
        source=site.text if site else "",
        traces=len(builds),
        xla_compiles=0,
        seconds=seconds,
        reason=remedy.reason,
        changes=changes,
        fix=advice_for(remedy),
        input_signature=None,
        case=remedy.case,
        memory_bytes=memory_bytes,
        processes=processes,
    )
    return Problem(finding, remedy, big_graphs=builds)
