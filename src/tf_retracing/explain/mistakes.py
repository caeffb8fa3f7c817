"""Findings that are a wrong answer or an error, and not waste."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tf_retracing.explain.advice import advice_for
from tf_retracing.explain.builds import grouped
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import SHOWN_CHANGES, Finding
from tf_retracing.explain.places import function_name, place, short_path
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.explain.remedy.state import late_variable, stale_capture
from tf_retracing.recording import Recording, Site, StaleCapture

Event = TypeVar("Event")


def mistake_problems(processes: Sequence[Recording], directory: Path) -> Iterator[Problem]:
    captures = [process.stale_captures for process in processes]
    for stale, count in _combined(captures, lambda each: each.build.function.definition):
        firsts = [alike[0] for alike in grouped(stale, lambda each: each.name)]
        first = firsts[0]
        site = first.read_at or first.run_at or first.build.site
        changes = tuple(_change(each, directory) for each in firsts[:SHOWN_CHANGES])
        name, remedy = function_name(first.build), stale_capture(first)
        yield _finding(name, Cause.STALE_CAPTURE, site, remedy, count, directory, first.name, changes)
    variables = [process.late_variables for process in processes]
    for [late, *_], count in _combined(variables, lambda each: (each.created_at, each.owner)):
        site = late.created_at or late.call_at
        calls = [f"The call that raised: {place(at, directory)}: {at.text}" for at in [late.call_at] if at]
        changes = tuple(calls) if late.call_at != site else ()
        remedy = late_variable(late)
        yield _finding(late.function.name, Cause.LATE_VARIABLE, site, remedy, count, directory, None, changes)


def _combined(
    by_process: Sequence[Sequence[Event]], key: Callable[[Event], object]
) -> Iterator[tuple[list[Event], int]]:
    """Each group of like events, and the number of processes that had them."""
    numbered = [(number, event) for number, events in enumerate(by_process) for event in events]
    for group in grouped(numbered, lambda pair: key(pair[1])):
        yield [event for _, event in group], len({number for number, _ in group})


def _change(stale: StaleCapture, directory: Path) -> str:
    where = f" at {place(stale.run_at, directory)}" if stale.run_at else ""
    return f"{stale.name}: {stale.traced} when traced, {stale.current} when run{where}"


def _finding(
    function: str,
    cause: Cause,
    site: Site | None,
    remedy: Remedy,
    processes: int,
    directory: Path,
    argument: str | None,
    changes: tuple[str, ...],
) -> Problem:
    finding = Finding(
        function=function,
        cause=cause,
        argument=argument,
        file=short_path(site.file, directory) if site else None,
        line=site.line if site else None,
        source=site.text if site else "",
        traces=0,
        xla_compiles=0,
        seconds=0.0,
        reason=remedy.reason,
        changes=changes,
        fix=advice_for(remedy),
        input_signature=None,
        case=remedy.case,
        processes=processes,
    )
    return Problem(finding, remedy)
