"""Measures whole cases on this environment's TensorFlow, without asv."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.passes import (
    Reading,
    Subject,
    check_loads,
    count_pass,
    count_python_calls,
    time_passes,
)
from tf_retracing.bench.measure.runtime import describe_runtime, start_tensorflow
from tf_retracing.bench.measure.sampling import Sampler
from tf_retracing.bench.measure.worker import WorkerFailed, in_new_process
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError
from tf_retracing.recorder import count_work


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

    def check(self, case: CaseInfo) -> None:
        """Raises UsageError if a user's file can't be imported."""
        try:
            in_new_process(partial(check_loads, case), self._timeout)
        except WorkerFailed as error:
            raise UsageError(f"{case.path} can't be imported: {error}") from None

    def measure(self, case: CaseInfo, size: int, workload: Workload) -> CaseResult:
        def show(sample: int, variant: str) -> None:
            stage = f"sample {sample} of {self._samples}" if sample else "counting"
            self._progress(f"{case.name}: {stage}: {variant}")

        def jobs(measure: Callable[[Subject], Reading]) -> dict[str, Callable[[], Reading]]:
            return {v.name: partial(measure, Subject(case, v.name, size, workload)) for v in case.variants}

        sampler = Sampler(self._timeout, show)
        with tempfile.TemporaryDirectory() as shared:
            sampler.take(jobs(partial(count_pass, shared=Path(shared))), timed=False)
        sampler.take(jobs(count_python_calls), timed=False)
        sampler.take(jobs(partial(time_passes, steady=workload == "small")), self._samples, timed=True)

        result = CaseResult(case.name, size, case.fingerprint, self.runtime, workload=workload)
        for name in (variant.name for variant in case.variants):
            result.cells.update({(name, metric): cell for metric, cell in sampler.cells(name).items()})
            if isinstance(sampler.dropped.get(name), WorkerFailed):
                self.errors[case.name, name] = str(sampler.dropped[name])
            elif any(
                each.get("should_be_correct") and not each[Metric.CORRECT] for each in sampler.readings[name]
            ):
                self.errors[case.name, name] = "its output differs from the reference"
        return result


def probe_runtime() -> dict[str, str]:
    start_tensorflow(xla=False)
    with count_work():  # Fails on a TensorFlow whose internals the recorder doesn't know.
        return describe_runtime()
