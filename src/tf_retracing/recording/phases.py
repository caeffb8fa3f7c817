"""The phases of a run, and the arithmetic that makes them add up to its length."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from tf_retracing.text_enum import TextEnum


class Phase(TextEnum):
    """What a moment was spent on. A moment belongs to the innermost phase that is running."""

    IMPORT = "import"
    AUTOGRAPH = "autograph"
    TRACING = "tracing"
    OPTIMIZATION = "optimization"
    XLA = "xla"
    RUNNING = "running"
    OTHER = "other"

    @property
    def label(self) -> str:
        """The phase's name in a report or a chart."""
        return _LABELS[self]


_LABELS = {
    Phase.IMPORT: "Importing TensorFlow",
    Phase.AUTOGRAPH: "AutoGraph",
    Phase.TRACING: "Tracing",
    Phase.OPTIMIZATION: "Optimizing graphs",
    Phase.XLA: "Compiling with XLA",
    Phase.RUNNING: "Running graphs",
    Phase.OTHER: "Everything else",
}
BUILDING = (Phase.AUTOGRAPH, Phase.TRACING, Phase.OPTIMIZATION, Phase.XLA)


# The indices into Thread.counters: the total time in ordinary calls of graphs, the start of the current call
# (zero between calls), the index of its build, and the end of the last call. Times are in nanoseconds.
RAN, CALL_BEGAN, CALL_BUILD, CALL_ENDED = range(4)


@dataclass(eq=False, slots=True)
class Thread:
    """A thread that built or ran graphs."""

    number: int
    name: str
    # The counters change on every call of a graph. A saved recording keeps them in a mapped file.
    counters: MutableSequence[int] = field(default_factory=lambda: [0, 0, 0, 0])


class Span(NamedTuple):
    """A stretch of one thread's time. The spans of a thread nest.

    An ordinary call of a graph, which builds nothing, gets no span, since there may be millions. Its time is
    added to the thread's total for such calls, and `ran` is a reading of that total, in seconds.
    """

    number: int  # A later span with the same number replaces this one.
    thread: int
    phase: Phase
    start: float
    end: float | None  # None until the span ends.
    build: int = 0  # The index of the trace whose graph was being worked on, if one was recorded.
    name: str = ""  # The function that was converted, or the package that was imported.
    ran: float | None = None
    was_interrupted: bool = False  # Whether KeyboardInterrupt or the like ended the span.


class Slice(NamedTuple):
    """A stretch in which one thread was in one phase."""

    start: float
    end: float
    phase: Phase
    span: Span | None  # None for the ordinary calls between two spans.
    density: float = 1.0  # The fraction of the stretch that those calls filled.


def last_spans(thread: Thread, spans: Sequence[Span], compiled: Collection[int]) -> Iterator[Span]:
    """Turn a saved thread's counters into spans: its final total, and any call that never returned.

    `compiled` holds the indices of the traces whose graphs XLA compiles.
    """
    number = max((span.number for span in spans), default=0)
    counters = thread.counters
    if ended := counters[CALL_ENDED] / 1e9:
        yield Span(number + 1, thread.number, Phase.RUNNING, ended, ended, ran=counters[RAN] / 1e9)
    if began := counters[CALL_BEGAN] / 1e9:
        phase = Phase.XLA if counters[CALL_BUILD] in compiled else Phase.RUNNING
        yield Span(number + 2, thread.number, phase, began, None, counters[CALL_BUILD])


def slices_of(spans: Iterable[Span], start: float, end: float) -> Iterator[Slice]:
    """Cut one process's spans into slices that don't overlap within a thread, between two times."""
    threads = defaultdict(list)
    for span in spans:
        threads[span.thread].append(span)
    for thread_spans in threads.values():
        for part in _thread_slices(thread_spans, end):
            if min(part.end, end) > max(part.start, start):
                yield part._replace(start=max(part.start, start), end=min(part.end, end))


def _thread_slices(spans: Sequence[Span], last: float) -> Iterator[Slice]:
    """Cut one thread's nested spans into slices. A span that never ended is taken to end at `last`.

    The time of ordinary calls is known only as a total, so it is spread evenly over the gaps between spans.
    """

    def end_of(span: Span) -> float:
        return last if span.end is None else span.end

    stack: list[Span] = []
    gaps: list[tuple[float, float]] = []
    now, ran = min(span.start for span in spans), None

    def advance(until: float) -> Iterator[Slice]:
        nonlocal now
        while now < until:
            while stack and end_of(stack[-1]) <= now:
                stack.pop()
            stop = min(until, end_of(stack[-1])) if stack else until
            if stack:
                yield Slice(now, stop, stack[-1].phase, stack[-1])
            else:
                gaps.append((now, stop))
            now = stop

    for span in sorted(spans, key=lambda span: (span.start, -end_of(span), span.number)):
        yield from advance(span.start)
        stack.append(span)
        if span.ran is not None:
            if gaps and ran is not None and span.ran > ran:
                density = min((span.ran - ran) / sum(stop - begin for begin, stop in gaps), 1.0)
                yield from (Slice(*gap, Phase.RUNNING, None, density) for gap in gaps)
            ran = max(span.ran, ran or 0.0)
            gaps.clear()
    yield from advance(max(map(end_of, spans)))


def shared_seconds(slices: Sequence[Slice]) -> list[float]:
    """Return the seconds that each slice counts for. Slices that overlap share the time equally."""
    changes: defaultdict[float, float] = defaultdict(float)
    for part in slices:
        changes[part.start] += part.density
        changes[part.end] -= part.density
    times = sorted(changes)
    # `earned` maps each time to a running total: the seconds up to then, each divided by the number of busy
    # threads. A slice counts for the difference between the totals at its two ends.
    earned, busy = dict.fromkeys(times[:1], 0.0), 0.0
    for time, following in pairwise(times):
        busy += changes[time]
        earned[following] = earned[time] + (following - time) / max(busy, 1.0)
    return [(earned[part.end] - earned[part.start]) * part.density for part in slices]


def split(slices: Sequence[Slice], seconds: float) -> dict[Phase, float]:
    """Return the seconds of every phase. They add up to `seconds`, since `other` gets what is left."""
    totals = dict.fromkeys(Phase, 0.0)
    for part, share in zip(slices, shared_seconds(slices), strict=True):
        totals[part.phase] += share
    totals[Phase.OTHER] = max(seconds - sum(totals.values()), 0.0)
    return totals
