"""Record a block, and report on it."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_retracing.explain import render
from tf_retracing.explain.faults import count_retraces
from tf_retracing.explain.finding import Finding, diagnose
from tf_retracing.recorder import watch_builds
from tf_retracing.recording import Recording

JSON_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class _Outcome:
    findings: list[Finding]
    traces: int
    retraces: int
    xla_compiles: int
    seconds: float


class Report:
    """The diagnosis of a block. Read it after the block has ended.

    `print(report)` gives the text, and Jupyter renders it as HTML.
    """

    def __init__(self) -> None:
        self._result: _Outcome | None = None

    @property
    def findings(self) -> list[Finding]:
        """The findings, the costliest first. A healthy block has none."""
        return self._outcome.findings

    @property
    def traces(self) -> int:
        """Every graph built, including those of nested functions, Keras and tf.data."""
        return self._outcome.traces

    @property
    def retraces(self) -> int:
        """The traces and XLA compilations that repeated earlier work, whether harmless or not."""
        return self._outcome.retraces

    @property
    def xla_compiles(self) -> int:
        """Every XLA compilation."""
        return self._outcome.xla_compiles

    @property
    def seconds(self) -> float:
        """How long the block took."""
        return self._outcome.seconds

    def to_dict(self) -> dict[str, Any]:
        """The report as `tf-retracing explain --json` writes it."""
        data = dataclasses.asdict(self._outcome)
        for finding in data["findings"]:
            finding.update(cause=str(finding["cause"]), changes=list(finding["changes"]))
        return {"format": JSON_FORMAT, **data}

    def __repr__(self) -> str:
        if self._result is None:
            return "<Report of a block that has not been recorded to its end>"
        return render.as_text(self._headline(), self.findings, self.seconds)

    def _repr_html_(self) -> str:
        return render.as_html(self._headline(), self.findings, self.seconds)

    @property
    def _outcome(self) -> _Outcome:
        if self._result is None:
            raise RuntimeError("The report isn't ready: read it after the `with` block has ended.")
        return self._result

    def _headline(self) -> str:
        totals = f"{render.work_done(self.traces, self.xla_compiles)} in {self.seconds:.1f} s"
        if not self.findings:
            return f"tf-retracing: all is well, no wasteful retracing ({totals})."
        return f"tf-retracing: {render.counted(len(self.findings), 'finding')} ({totals})."


@contextlib.contextmanager
def record() -> Iterator[Report]:
    """Record the traces and XLA compilations of a block, in every thread, and diagnose them.

    The report is filled in when the block ends, even by an exception. Blocks may nest.

    Yields:
        The report.

    Raises:
        UnsupportedTensorFlowError: If this TensorFlow's internals have moved.
    """
    with report_and_recording(Path.cwd()) as (report, _):
        yield report


@contextlib.contextmanager
def report_and_recording(directory: Path) -> Iterator[tuple[Report, Recording]]:
    """Like `record`, but also yields the raw recording."""
    report = Report()
    recording = None
    try:
        with watch_builds() as recording:
            yield report, recording
    finally:
        if recording is not None and recording.is_complete:
            report._result = _Outcome(
                findings=diagnose(recording.builds, directory),
                traces=recording.traces,
                retraces=count_retraces(recording.builds),
                xla_compiles=recording.xla_compiles,
                seconds=recording.seconds,
            )
