"""Finds graphs made costly by an unrolled Python loop or by a large array copied into them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain import rule
from tf_retracing.explain.builds import grouped, root_of
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import SHOWN_CHANGES
from tf_retracing.explain.places import function_name, with_place
from tf_retracing.explain.problem import Problem, new_finding
from tf_retracing.explain.remedy import big_graphs as remedies
from tf_retracing.explain.render import counted
from tf_retracing.recording import Build, CopiedArray, Loop, Recording, Site


class _LoopInTrace(NamedTuple):
    """An unrolled loop, with the trace and the process that it was seen in."""

    loop: Loop
    build: Build
    process: int

    @property
    def site(self) -> Site | None:
        return self.loop.site or self.build.site


class _ArrayInTrace(NamedTuple):
    """A copied array, with the trace and the process that it was seen in."""

    array: CopiedArray
    function: str
    build: Build | None  # None if the trace never ended.
    process: int


def unrolled_loops(
    processes: Sequence[Recording], wasted: set[Build], directory: Path
) -> tuple[list[Problem], list[str]]:
    """Return a problem for each costly unrolled loop, and a note for each that may repay its cost.

    `wasted` has the builds whose cost another finding already counts.
    """
    found = [
        _LoopInTrace(loop, build, number)
        for number, process in enumerate(processes)
        for build in process.builds
        for loop in build.loops
    ]
    problems, notes = [], []
    for alike in grouped(found, lambda seen: (seen.site, seen.loop.library, seen.loop.layer)):
        by_trace = grouped(alike, lambda seen: seen.build)
        largest = max(by_trace, key=_operations)
        first, operations = largest[0], _operations(largest)
        copies = sum(seen.loop.copies for seen in largest)  # An outer loop may repeat a short inner one.
        if copies < rule.MANY_COPIES or operations < rule.MANY_OPERATIONS:
            continue
        remedy = remedies.unrolled_loop(first.loop, copies, operations)
        name = function_name(root_of(first.build))
        runs = max(max(seen.build.runs, root_of(seen.build).runs) for seen in alike)
        if excuse := _why_unrolling_may_pay(first.loop, runs):
            subject = with_place(name, first.site, directory)
            notes.append(f"{subject}: {remedy.reason} {excuse} See cases/{remedy.case}/ on the site.")
            continue
        usage = f"The graph ran {counted(runs, 'time')}, too seldom for unrolling to pay."
        remedy = remedy._replace(reason=f"{remedy.reason} {usage}")
        builds = list(dict.fromkeys(seen.build for seen in alike))
        all_operations = sum(count for build in builds for _, count in build.authors)
        finding = replace(
            new_finding(name, Cause.UNROLLED_LOOP, first.site, remedy, directory),
            traces=len(builds),
            seconds=_seconds(builds, wasted) * _operations(alike) / all_operations,
            processes=len({seen.process for seen in alike}),
        )
        problems.append(Problem(finding, remedy, big_graphs=builds))
    return problems, notes


def _operations(loops: Sequence[_LoopInTrace]) -> int:
    return sum(seen.loop.operations for seen in loops)


def _why_unrolling_may_pay(loop: Loop, runs: int) -> str | None:
    if runs >= rule.REPAYING_RUNS:
        return f"The graph ran {runs:,} times, usually enough for unrolling to pay."
    if not runs or loop.is_in_graph_loop:
        return f"Its runs couldn't be counted. Unrolling pays after about {rule.REPAYING_RUNS}."
    return None


def large_constants(processes: Sequence[Recording], wasted: set[Build], directory: Path) -> Iterator[Problem]:
    """Yield a problem for each line that copies too much data into one graph.

    `wasted` has the builds whose cost another finding already counts.
    """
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
        remedy = remedies.large_constant(arrays)
        finding = replace(
            new_finding(largest[0].function, Cause.LARGE_CONSTANT, arrays[0].site, remedy, directory),
            traces=len(builds),
            seconds=_seconds(builds, wasted) * share * min(1, copied / _bytes_worth(builds, copied)),
            changes=tuple(changes[:SHOWN_CHANGES]),
            memory_bytes=sum(held),
            processes=len({copy.process for copy in alike}),
        )
        yield Problem(finding, remedy, big_graphs=builds)


def _bytes_worth(builds: Sequence[Build], copied: int) -> float:
    """Return the work of building the copied arrays and the graphs' operations, measured in bytes."""
    return max(copied + rule.BYTES_AN_OPERATION * sum(build.operations for build in builds), 1)


def _copies(processes: Sequence[Recording]) -> Iterator[_ArrayInTrace]:
    for number, process in enumerate(processes):
        builds = {build.index: build for build in process.builds}
        # TensorFlow may try a refused array again, with another dtype hint.
        refused = dict.fromkeys(array for array in process.copied_arrays if array.was_refused)
        for array in (*(array for array in process.copied_arrays if not array.was_refused), *refused):
            if begun := process.begun.get(array.build):
                build = builds.get(array.build)
                name = function_name(build) if build else begun.function.name
                yield _ArrayInTrace(array._replace(site=array.site or begun.site), name, build, number)


def _seconds(builds: Sequence[Build], wasted: set[Build]) -> float:
    """Return the time that it took to trace the graphs, and to optimize those that ran from Python."""
    return sum(build.total_seconds for build in builds if build not in wasted)
