"""Accounts for a run's time: by phase, by graph, and what was in progress when it was stopped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain.places import place
from tf_retracing.recording import RUN_NANOSECONDS, Build, Recording, TraceBegun
from tf_retracing.recording.phases import BUILDING, Phase, Span, shared_seconds, slices_of, split

_LONG_CALL_SECONDS = 1.0  # A program that is stopped in a shorter call was merely running.
_DOINGS = {
    Phase.TRACING: "the trace of {}",
    Phase.OPTIMIZATION: "the first call of {}, which optimizes the graph and then runs it,",
    Phase.XLA: "a call of {}, which XLA was compiling or had begun to run,",
    Phase.RUNNING: "a call of {}",
}


@dataclass
class Family:
    """The graphs of one function that was called from one line, with all that was traced inside them."""

    begun: TraceBegun
    roots: list[Build] = field(default_factory=list)  # Empty if no trace ended well.
    builds: list[Build] = field(default_factory=list)
    seconds: dict[Phase, float] = field(default_factory=lambda: dict.fromkeys(Phase, 0.0))
    conversions: int = 0  # How many Python functions AutoGraph converted.

    @property
    def building_seconds(self) -> float:
        return sum(self.seconds[phase] for phase in BUILDING)


class Account(NamedTuple):
    phases: dict[Phase, float]
    families: list[Family]  # The costliest to build first.
    is_upper_bound: bool  # Whether a call that never returned is counted as building.


def account_for(processes: Sequence[Recording], start: float, seconds: float) -> Account | None:
    """Split a run's time by phase and by graph. Return None if its phases weren't recorded."""
    if not (processes and seconds) or not all(
        process.has_phases and process.saw_tensorflow for process in processes
    ):
        return None
    timed = [
        (number, piece)
        for number, process in enumerate(processes)
        for piece in slices_of(process.spans.values(), start, min(process.ended, start + seconds))
    ]
    slices = [piece for _, piece in timed]
    families: dict[object, Family] = {}
    owners = [_owners(process, families) for process in processes]
    calls_shared = calls_in_all = 0.0
    for (number, piece), share in zip(timed, shared_seconds(slices), strict=True):
        if piece.span is None:
            calls_shared += share
            calls_in_all += (piece.end - piece.start) * piece.density
        elif piece.phase is not Phase.IMPORT and (family := owners[number].get(piece.span.build)):
            family.seconds[piece.phase] += share
    for family in families.values():
        calls = sum(build.counters[RUN_NANOSECONDS] for build in family.builds) / 1e9
        family.seconds[Phase.RUNNING] += calls * calls_shared / (calls_in_all or 1)
    unfinished = (piece.phase for piece in slices if piece.span and piece.span.end is None)
    return Account(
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
    """Say what each thread was building when the process ended, or when an interrupt ended that work."""
    threads: defaultdict[int, list[Span]] = defaultdict(list)
    for span in process.spans.values():
        if span.end is None or span.was_interrupted:
            threads[span.thread].append(span)
    for spans in threads.values():
        latest = max(spans, key=lambda span: span.start)
        nest = [span for span in spans if span.end is None or span.end >= latest.start]
        outer = min(nest, key=lambda span: span.start)
        seconds, phase = (outer.end or process.ended) - outer.start, outer.phase
        if phase is Phase.RUNNING:  # The call has returned, so its parts are known.
            parts = (span for span in process.spans.values() if span.thread == outer.thread)
            inside = [span for span in parts if outer.start <= span.start < outer.start + seconds]
            phase = next((span.phase for span in reversed(inside) if span.phase in BUILDING), phase)
        has_run = any(
            build.index == outer.build and build.counters[RUN_NANOSECONDS] for build in process.builds
        )
        is_ordinary = phase is Phase.RUNNING or (phase is Phase.XLA and has_run)
        if phase in _DOINGS and (seconds >= _LONG_CALL_SECONDS or not is_ordinary):
            doing = _DOINGS[phase].format(_named(process.begun.get(outer.build), directory))
            inner = process.begun.get(latest.build) if latest.build != outer.build else None
            within = f" It had reached {_named(inner, directory)}." if inner else ""
            moment = "When the recording ended" if outer.end is None else "When it was interrupted"
            yield f"{moment}, {doing} had been going for {seconds:.1f} s.{within}"


def _named(begun: TraceBegun | None, directory: Path) -> str:
    if begun is None:
        return "a graph whose trace wasn't recorded"
    sites = {"defined": begun.function.source, "called": begun.site}
    places = ", ".join(f"{verb} at {place(site, directory)}" for verb, site in sites.items() if site)
    return f"{begun.function.name} ({places})" if places else begun.function.name
