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


class StartUp(NamedTuple):
    """The clocks at the moment when a graph was handed to the runtime for the first time."""

    time: float
    busy: float


@dataclass(slots=True)
class Track:
    """The stopwatch's notes on one thread."""

    thread: Thread
    open: list[Span] = field(default_factory=list)
    start_up: StartUp | None = None
    calling: Any = None  # The notes on the graph that it is running.


class Stopwatch:
    def __init__(self, publish: Callable[[Span | Thread], None], clock: Callable[[], float]) -> None:
        self.clock = clock
        # By the thread's identifier. Those are reused, so a thread for each request needs few tracks.
        self.tracks: dict[int, Track] = {}
        self._publish = publish
        self._numbers = itertools.count(1)

    def track(self) -> Track:
        """Return the track of the calling thread."""
        if (track := self.tracks.get(threading.get_ident())) is None:
            # current_thread() would register a thread of TensorFlow's own with the threading module.
            names = (thread.name for thread in threading.enumerate() if thread.ident == threading.get_ident())
            track = Track(Thread(next(self._numbers), next(names, "TensorFlow")))
            self.tracks[threading.get_ident()] = track
            self._publish(track.thread)
            self._sample(track)
        return track

    @contextlib.contextmanager
    def span(self, phase: Phase, build: int = 0, name: str = "") -> Iterator[None]:
        """Surround a phase. Its start is published at once, in case the process is killed."""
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
        self, track: Track, phase: Phase, start: float, end: float | None, build: int = 0, name: str = ""
    ) -> Span:
        """Publish a span, which may lie in the past."""
        ran = track.thread.counters[RAN] / 1e9
        span = Span(next(self._numbers), track.thread.number, phase, start, end, build, name, ran)
        self._publish(span)
        return span

    def imported(self, package: str, start: float, end: float) -> None:
        self._publish(
            Span(next(self._numbers), self.track().thread.number, Phase.IMPORT, start, end, name=package)
        )

    def sample_all(self) -> None:
        """Publish how long each thread has run graphs so far. Call it as a block begins and as it ends."""
        for track in list(self.tracks.values()):
            self._sample(track)

    def start_up(self) -> StartUp:
        return StartUp(self.clock(), self.busy_seconds())

    def busy_seconds(self) -> float:
        """Return how much of the clock's time the calling thread has spent working, and not asleep."""
        queued = 0.0
        if self.clock in (time.time, time.perf_counter, time.monotonic):
            # These clocks also run while the thread waits for a core.
            with contextlib.suppress(OSError, IndexError, ValueError):
                queued = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
        return time.thread_time() + queued

    def _sample(self, track: Track) -> None:
        now = self.clock()
        self.add(track, Phase.RUNNING, now, now)
