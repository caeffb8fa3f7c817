"""Notes when each thread enters and leaves a phase."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tf_retracing.recording.phases import RAN, Phase, Span, Thread


class FirstRunStart(NamedTuple):
    """The clock and the thread's busy time when a graph was first handed to the runtime."""

    time: float
    busy: float


@dataclass(slots=True)
class ThreadTimer:
    """The stopwatch's state for one thread."""

    thread: Thread
    open: list[Span] = field(default_factory=list)
    start_up: FirstRunStart | None = None
    calling: Any = None  # The timing hooks' state for the graph that the thread is running.


class Stopwatch:
    """Publishes a Span for each stretch of time that a thread spends in a phase.

    `thread_clock` reads the calling thread's own work, in the units of `clock`.
    """

    def __init__(
        self,
        publish: Callable[[Span | Thread], None],
        clock: Callable[[], float],
        thread_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self.clock, self._thread_clock = clock, thread_clock
        # The key is the thread's identifier. Identifiers are reused, so a thread for each request adds few.
        self.tracks: dict[int, ThreadTimer] = {}
        self._publish = publish
        self._numbers = itertools.count(1)

    def track(self) -> ThreadTimer:
        """Return the calling thread's timer, and create it if the thread is new."""
        if (track := self.tracks.get(threading.get_ident())) is None:
            # current_thread() would register a thread of TensorFlow's own with the threading module.
            names = (thread.name for thread in threading.enumerate() if thread.ident == threading.get_ident())
            track = ThreadTimer(Thread(next(self._numbers), next(names, "TensorFlow")))
            self.tracks[threading.get_ident()] = track
            self._publish(track.thread)
            self._sample(track)
        return track

    @contextlib.contextmanager
    def span(self, phase: Phase, build: int = 0, name: str = "") -> Iterator[None]:
        """Time a block as one phase. The start is published at once, in case the process is killed."""
        track = self.track()
        track.open.append(self.add(track, phase, self.clock(), None, build, name))
        was_interrupted = False
        try:
            yield
        except BaseException as error:
            was_interrupted = not isinstance(error, Exception)
            raise
        finally:
            span = track.open.pop()
            self._publish(span._replace(end=self.clock(), was_interrupted=was_interrupted))

    def add(
        self,
        track: ThreadTimer,
        phase: Phase,
        start: float,
        end: float | None,
        build: int = 0,
        name: str = "",
    ) -> Span:
        """Publish a span, which may lie in the past."""
        ran = track.thread.counters[RAN] / 1e9
        span = Span(next(self._numbers), track.thread.number, phase, start, end, build, name, ran)
        self._publish(span)
        return span

    def imported(self, package: str, start: float, end: float) -> None:
        """Publish the span of a package's import."""
        self._publish(
            Span(next(self._numbers), self.track().thread.number, Phase.IMPORT, start, end, name=package)
        )

    def sample_all(self) -> None:
        """Publish how long each thread has run graphs so far. Call it as a block begins and as it ends."""
        for track in list(self.tracks.values()):
            self._sample(track)

    def start_up(self) -> FirstRunStart:
        """Read the clocks at the start of a graph's first run."""
        return FirstRunStart(self.clock(), self.busy_seconds())

    def busy_seconds(self) -> float:
        """Return how much of the clock's time the calling thread has spent working, and not asleep."""
        queued = 0.0
        if self.clock in (time.time, time.perf_counter, time.monotonic):
            # These clocks also run while the thread waits for a core.
            with contextlib.suppress(OSError, IndexError, ValueError):
                queued = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
        return self._thread_clock() + queued

    def _sample(self, track: ThreadTimer) -> None:
        now = self.clock()
        self.add(track, Phase.RUNNING, now, now)
