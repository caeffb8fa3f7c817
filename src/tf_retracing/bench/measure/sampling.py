"""The sampling loop. Only asv, which starts its own processes, has another."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from tf_retracing.bench.measure.passes import Reading, Skipped
from tf_retracing.bench.measure.worker import CORES, DEFAULT_TIMEOUT_SECONDS, WorkerFailed, in_new_processes
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import Cell

Key = TypeVar("Key")


def alternating(rounds: int, items: Sequence[Key]) -> Iterator[tuple[int, list[Key]]]:
    """Every other round runs backwards, so that a steady drift in the machine favours no item."""
    for number in range(1, rounds + 1):
        yield number, list(items if number % 2 else reversed(items))


class Sampler(Generic[Key]):
    """Collects readings. A key whose job is skipped, crashes or hangs drops out, and the rest carry on."""

    def __init__(
        self, timeout: float = DEFAULT_TIMEOUT_SECONDS, progress: Callable[[int, Key], None] | None = None
    ) -> None:
        self._timeout, self._progress = timeout, progress
        self.readings: dict[Key, list[Reading]] = defaultdict(list)
        self.dropped: dict[Key, Skipped | WorkerFailed] = {}

    def take(self, jobs: Mapping[Key, Callable[[], Reading]], rounds: int = 1, *, timed: bool) -> None:
        """Run each job once a round, in a new process. Those that aren't timed share the cores."""
        for number, keys in alternating(rounds, list(jobs)):
            remaining = {key: jobs[key] for key in keys if key not in self.dropped}
            for key, outcome in in_new_processes(
                remaining, at_once=1 if timed else CORES, timeout=self._timeout
            ):
                if isinstance(outcome, Exception):
                    self.dropped[key] = outcome
                else:
                    self.readings[key].append(outcome)
                if self._progress:
                    self._progress(number if timed else 0, key)

    def cells(self, key: Key, metrics: Iterable[Metric] = Metric) -> dict[Metric, Cell]:
        if key in self.dropped:
            return dict.fromkeys(
                metrics, Cell("skipped" if isinstance(self.dropped[key], Skipped) else "failed")
            )
        values = {
            metric: [each[metric] for each in self.readings[key] if metric in each] for metric in metrics
        }
        return {metric: Cell.of(found) for metric, found in values.items() if found}
