"""Splits a run's time by phase and by graph, and says what was in progress when it was stopped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain.places import place
from tf_retracing.recording import RUN_NANOSECONDS, Build, Recording, TraceBegun
from tf_retracing.recording.phases import BUILDING, Phase, Span, shared_seconds, slices_of, split

_LONG_CALL_SECONDS = 1.0  # An ordinary call of a graph gets a note only if it lasted this long.
_ACTIVITIES = {
    Phase.TRACING: "the trace of {}",
    Phase.OPTIMIZATION: "the first call of {}, which optimizes the graph and then runs it,",
    Phase.XLA: "a call of {}, which XLA was compiling or had begun to run,",
    Phase.RUNNING: "a call of {}",
}


@dataclass
class Family:
    """The graphs of one function that was called from one line, with all that was traced inside them."""

    begun: TraceBegun
    roots: list[Build] = field(default_factory=list)  # The function's own traces, without any that raised.
    builds: list[Build] = field(default_factory=list)  # The roots, nested traces and XLA compilations.
    seconds: dict[Phase, float] = field(default_factory=lambda: dict.fromkeys(Phase, 0.0))
    conversions: int = 0  # How many Python functions AutoGraph converted.

    @property
    def building_seconds(self) -> float:
        """Return the time spent building the graphs, as opposed to running them."""
        return sum(self.seconds[phase] for phase in BUILDING)


class TimeAccount(NamedTuple):
    """A run's time, split by phase and by family of graphs."""

    phases: dict[Phase, float]
    families: list[Family]  # The costliest to build first.
    is_upper_bound: bool  # Whether a call that never returned is counted as building.


def account_for(processes: Sequence[Recording], start: float, seconds: float) -> TimeAccount | None:
    """Split a run's time by phase and by graph. Return None if its phases weren't recorded."""
    if not (processes and seconds) or not all(
        process.has_phases and process.saw_tensorflow for process in processes
    ):
        return None
    timed = [
        (number, time_slice)
        for number, process in enumerate(processes)
        for time_slice in slices_of(process.spans.values(), start, min(process.ended, start + seconds))
    ]
    slices = [time_slice for _, time_slice in timed]
    families: dict[object, Family] = {}
    owners = [_owners(process, families) for process in processes]
    # An ordinary call, which only runs a graph, has no span. Its time is in its family's counters. Those
    # count a moment in full even if other threads were busy too, so they are scaled down by the ratio of two
    # sums: the calls' time with such moments shared between the threads, and the calls' time in full.
    calls_shared = calls_in_all = 0.0
    for (number, time_slice), share in zip(timed, shared_seconds(slices), strict=True):
        if time_slice.span is None:
            calls_shared += share
            calls_in_all += (time_slice.end - time_slice.start) * time_slice.density
        elif time_slice.phase is not Phase.IMPORT and (family := owners[number].get(time_slice.span.build)):
            family.seconds[time_slice.phase] += share
    for family in families.values():
        calls = sum(build.counters[RUN_NANOSECONDS] for build in family.builds) / 1e9
        family.seconds[Phase.RUNNING] += calls * calls_shared / (calls_in_all or 1)
    unfinished = (
        time_slice.phase for time_slice in slices if time_slice.span and time_slice.span.end is None
    )
    return TimeAccount(
        split(slices, seconds),
        sorted(families.values(), key=lambda family: -family.building_seconds),
        not {Phase.OPTIMIZATION, Phase.XLA}.isdisjoint(unfinished),
    )


def _owners(process: Recording, families: dict[object, Family]) -> dict[int, Family]:
    """Sort a process's builds into families, and return the family of each trace by its index."""
    builds = {build.index: build for build in process.builds}
    owners: dict[int, Family] = {}
    for index, begun in sorted(process.begun.items()):
        build = builds.get(index)
        outer = build.parent.index if build and build.parent else begun.outermost
        # A function that was first traced inside another may also be called from Python.
        if outer in owners and not (build and build.counters[RUN_NANOSECONDS]):
            owners[index] = owners[outer]
        else:
            owners[index] = families.setdefault((begun.function.definition, begun.site), Family(begun))
            owners[index].roots += [build] if build else []
    for build in process.builds:
        if family := owners.get(build.parent.index if build.xla_compiles and build.parent else build.index):
            family.builds.append(build)
    for span in process.spans.values():
        if span.phase is Phase.AUTOGRAPH and span.build in owners:
            owners[span.build].conversions += 1
    return owners


def interruptions(process: Recording, directory: Path) -> Iterator[str]:
    """Yield a note on what each thread was doing when the process ended or was interrupted."""
    threads: defaultdict[int, list[Span]] = defaultdict(list)
    for span in process.spans.values():
        if span.end is None or span.was_interrupted:
            threads[span.thread].append(span)
    for spans in threads.values():
        latest = max(spans, key=lambda span: span.start)
        enclosing = [span for span in spans if span.end is None or span.end >= latest.start]
        outer = min(enclosing, key=lambda span: span.start)
        seconds, phase = (outer.end or process.ended) - outer.start, outer.phase
        if phase is Phase.RUNNING:  # A call that returned has spans for the building done inside it.
            parts = (span for span in process.spans.values() if span.thread == outer.thread)
            inside = [span for span in parts if outer.start <= span.start < outer.start + seconds]
            phase = next((span.phase for span in reversed(inside) if span.phase in BUILDING), phase)
        has_run = any(
            build.index == outer.build and build.counters[RUN_NANOSECONDS] for build in process.builds
        )
        is_ordinary = phase is Phase.RUNNING or (phase is Phase.XLA and has_run)
        if phase in _ACTIVITIES and (seconds >= _LONG_CALL_SECONDS or not is_ordinary):
            activity = _ACTIVITIES[phase].format(_describe(process.begun.get(outer.build), directory))
            inner = process.begun.get(latest.build) if latest.build != outer.build else None
            within = f" It had reached {_describe(inner, directory)}." if inner else ""
            moment = "When the recording ended" if outer.end is None else "When it was interrupted"
            yield f"{moment}, {activity} had been going for {seconds:.1f} s.{within}"


def _describe(begun: TraceBegun | None, directory: Path) -> str:
    if begun is None:
        return "a graph whose trace wasn't recorded"
    sites = {"defined": begun.function.source, "called": begun.site}
    places = ", ".join(f"{verb} at {place(site, directory)}" for verb, site in sites.items() if site)
    return f"{begun.function.name} ({places})" if places else begun.function.name
