"""Reports stale captures and late variables, which give a wrong answer or an error rather than waste."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tf_retracing.explain.builds import grouped
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import SHOWN_CHANGES
from tf_retracing.explain.places import function_name, place
from tf_retracing.explain.problem import Problem, new_finding
from tf_retracing.explain.remedy.state import late_variable, stale_capture
from tf_retracing.recording import Recording, StaleCapture

Mistake = TypeVar("Mistake")


def mistake_problems(processes: Sequence[Recording], directory: Path) -> Iterator[Problem]:
    """Yield a problem for each function with stale captures, and for each late variable."""
    captures = [process.stale_captures for process in processes]
    for stale, count in _combined(captures, lambda capture: capture.build.function.definition):
        firsts = [alike[0] for alike in grouped(stale, lambda capture: capture.name)]
        first = firsts[0]
        site = first.read_at or first.run_at or first.build.site
        changes = tuple(_change(capture, directory) for capture in firsts[:SHOWN_CHANGES])
        remedy = stale_capture(first)
        finding = new_finding(function_name(first.build), Cause.STALE_CAPTURE, site, remedy, directory)
        yield Problem(replace(finding, argument=first.name, changes=changes, processes=count), remedy)
    variables = [process.late_variables for process in processes]
    for [late, *_], count in _combined(variables, lambda late: (late.created_at, late.owner)):
        site = late.created_at or late.call_at
        changes = ()
        if (call := late.call_at) and call != site:
            changes = (f"The call that raised: {place(call, directory)}: {call.text}",)
        remedy = late_variable(late)
        finding = new_finding(late.function.name, Cause.LATE_VARIABLE, site, remedy, directory)
        yield Problem(replace(finding, changes=changes, processes=count), remedy)


def _combined(
    by_process: Sequence[Sequence[Mistake]], key: Callable[[Mistake], object]
) -> Iterator[tuple[list[Mistake], int]]:
    """Yield each group of events with the same key, and the number of processes that had them."""
    numbered = [(number, event) for number, events in enumerate(by_process) for event in events]
    for group in grouped(numbered, lambda pair: key(pair[1])):
        yield [event for _, event in group], len({number for number, _ in group})


def _change(stale: StaleCapture, directory: Path) -> str:
    where = f" at {place(stale.run_at, directory)}" if stale.run_at else ""
    return f"{stale.name}: {stale.traced} when traced, {stale.current} when run{where}"
