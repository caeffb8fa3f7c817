"""Measures whole cases on this environment's TensorFlow, without asv."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from tf_retracing.catalog import CaseInfo
from tf_retracing.errors import UsageError
from tf_retracing.measure.passes import Skipped, count_pass, time_passes
from tf_retracing.measure.runtime import describe_runtime, start_tensorflow
from tf_retracing.measure.worker import WorkerFailed, in_new_process
from tf_retracing.results import COUNTS, SAMPLED, Cell, Table


class Session:
    """A variant that crashes or hangs is noted in `errors`, and the others carry on."""

    def __init__(self, samples: int, timeout: float, progress: Callable[[str], None]) -> None:
        self._samples, self._timeout, self._progress = samples, timeout, progress
        self.errors: dict[tuple[str, str], str] = {}
        progress("Starting TensorFlow")
        try:
            self.runtime = in_new_process(probe_runtime)
        except WorkerFailed as error:
            raise UsageError(f"TensorFlow is installed but can't be used: {error}") from None

    def measure(self, case: CaseInfo, size: int) -> Table:
        table = Table(case.name, size, case.fingerprint, self.runtime)
        readings: dict[tuple[str, str], list[float]] = defaultdict(list)
        running = [variant.name for variant in case.variants]
        # Each round takes one sample of every variant, so that the machine's drift falls on all alike.
        rounds: list[tuple[str, Callable[..., dict[str, Any]]]] = [("counting", count_pass)]
        rounds += [(f"sample {i + 1} of {self._samples}", time_passes) for i in range(self._samples)]
        for label, measurement in rounds:
            for name in list(running):
                self._progress(f"{case.name}: {label}: {name}")
                try:
                    outcome = in_new_process(partial(measurement, case, name, size), self._timeout)
                except (Skipped, WorkerFailed) as reason:
                    running.remove(name)
                    blank = Cell("skipped" if isinstance(reason, Skipped) else "failed")
                    table.cells.update({(name, metric): blank for metric in COUNTS + SAMPLED})
                    if isinstance(reason, WorkerFailed):
                        self.errors[case.name, name] = str(reason)
                    continue
                for metric in outcome.keys() & {*COUNTS, *SAMPLED}:
                    readings[name, metric].append(outcome[metric])
                if outcome.get("correct") is False and outcome["should_be_correct"]:
                    self.errors[case.name, name] = "its output differs from the reference"
        table.cells.update({key: Cell.of(values) for key, values in readings.items() if key[0] in running})
        return table


def probe_runtime() -> dict[str, str]:
    from tf_retracing.recorder import count_work

    start_tensorflow(xla=False)
    with count_work():  # Fails on a TensorFlow whose internals the recorder doesn't know.
        return describe_runtime()
