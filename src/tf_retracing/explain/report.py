"""The report on a recorded block or a saved recording, and `record`, which makes one."""

import contextlib
import dataclasses
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tf_retracing.errors import UsageError
from tf_retracing.explain import notes, render
from tf_retracing.explain.account import account_for, interruptions
from tf_retracing.explain.builds import count_retraces
from tf_retracing.explain.diagnosis import diagnose
from tf_retracing.explain.finding import Finding, GraphCost
from tf_retracing.explain.graph_cost import costliest_graphs
from tf_retracing.recorder import watch_builds
from tf_retracing.recording import Recording, Run, Saved
from tf_retracing.recording.phases import BUILDING

JSON_FORMAT = 1
_NO_PHASES = (
    "An earlier release made this recording, so the split of its time is unknown, and unrolled loops and "
    "large constants weren't looked for. Record the program again to see them."
)


@dataclasses.dataclass(frozen=True)
class _ReportData:
    """The contents of a report, under the names that they have in its JSON."""

    findings: list[Finding]
    notes: list[str]
    traces: int
    retraces: int
    xla_compiles: int
    seconds: float
    processes: int
    is_complete: bool
    phases: dict[str, float] | None
    graphs: list[GraphCost]


class Report:
    """The diagnosis of a block. Read it after the block has ended.

    `print(report)` gives the text, and Jupyter renders it as HTML.
    """

    def __init__(self) -> None:
        """Create an empty report, which is filled in when its block ends."""
        self._filled: _ReportData | None = None
        self._was_cut_short = False
        self._is_upper_bound = False
        self._ignored = 0

    @property
    def findings(self) -> list[Finding]:
        """The things to fix: wrong answers and errors, and then waste, the costliest first."""
        return self._data.findings

    @property
    def notes(self) -> list[str]:
        """Remarks on what couldn't be seen, and on what is harmless, such as some retracing warnings."""
        return self._data.notes

    @property
    def processes(self) -> int:
        """The number of recorded processes that imported TensorFlow."""
        return self._data.processes

    @property
    def is_complete(self) -> bool:
        """True if TensorFlow was seen, the run ended well, and nothing is known to have been missed."""
        return self._data.is_complete

    @property
    def traces(self) -> int:
        """The number of graphs built, including those of nested functions, Keras and tf.data."""
        return self._data.traces

    @property
    def retraces(self) -> int:
        """The number of traces and XLA compilations that repeated earlier work, harmless or not."""
        return self._data.retraces

    @property
    def xla_compiles(self) -> int:
        """The number of XLA compilations."""
        return self._data.xla_compiles

    @property
    def seconds(self) -> float:
        """The time that the block took."""
        return self._data.seconds

    @property
    def phases(self) -> dict[str, float] | None:
        """The seconds of each [phase](explain.md#where-the-time-goes), which add up to `seconds`.

        None if TensorFlow was never imported, or an earlier release made the recording.
        """
        return self._data.phases

    @property
    def graphs(self) -> list[GraphCost]:
        """The graphs that cost the most to build, the costliest first, and the one that ran for longest."""
        return self._data.graphs

    def to_dict(self) -> dict[str, Any]:
        """Return the report as `tf-retracing explain --json` writes it."""
        data = dataclasses.asdict(self._data)
        for finding in data["findings"]:
            finding.update(cause=str(finding["cause"]), changes=list(finding["changes"]))
        return {"format": JSON_FORMAT, **data}

    def __repr__(self) -> str:
        """Return the report as text."""
        if self._filled is None:
            return "<Report of a block that has not been recorded to its end>"
        return render.as_text(
            self._headline(), self.findings, self.seconds, self.notes, self.phases, self.graphs
        )

    def _repr_html_(self) -> str:
        return render.as_html(
            self._headline(), self.findings, self.seconds, self.notes, self.phases, self.graphs
        )

    @property
    def _data(self) -> _ReportData:
        if self._filled is None:
            raise RuntimeError("The report isn't ready: read it after the `with` block has ended.")
        return self._filled

    def _headline(self) -> str:
        if not self.processes:
            return "tf-retracing: nothing was recorded, since no process was seen to import TensorFlow."
        if self.findings:
            verdict = render.counted(len(self.findings), "finding")
        elif not self.is_complete:
            verdict = "no finding in what could be seen"
        elif self._ignored:
            verdict = f"No findings, apart from {self._ignored} that you ignore"
        else:
            verdict = "No wasteful retracing" if self.retraces else "No retracing"
        run = f"this {render.duration(self.seconds)} run"
        if self.phases:
            building = render.duration(sum(self.phases[phase] for phase in BUILDING))
            bound = "up to " if self._is_upper_bound else ""
            time = f"Building graphs took {bound}{building} of {run}"
        else:
            time = f"It is unknown how much of {run} went on building graphs"
        totals = render.work_done(self.traces, self.xla_compiles)
        totals += f", {self.processes} processes" if self.processes > 1 else ""
        ending = " The run was incomplete." if self._was_cut_short else ""
        return f"tf-retracing: {verdict}. {time} ({totals}).{ending}"

    def _fill(
        self,
        processes: Sequence[Recording],
        directory: Path,
        start: float,
        seconds: float,
        endings: Sequence[str],
        unseen: Sequence[str] = (),
    ) -> None:
        """Diagnose the recordings and store the result.

        `endings` has notes on how the run was cut short, and `unseen` has notes on processes that weren't
        recorded.
        """
        diagnosis = diagnose(processes, directory)
        stops = [note for process in processes for note in interruptions(process, directory)]
        gaps = [*endings, *notes.combined(stops), *unseen, *diagnosis.blind_spots]
        self._was_cut_short, self._ignored = bool(endings), len(diagnosis.ignored)
        account = account_for(processes, start, seconds)
        self._is_upper_bound = bool(account and account.is_upper_bound)
        is_old = not all(process.has_phases for process in processes)
        seen = sum(process.saw_tensorflow for process in processes)
        self._filled = _ReportData(
            findings=diagnosis.findings,
            notes=gaps + ([_NO_PHASES] if is_old else []) + diagnosis.harmless,
            traces=sum(process.traces for process in processes),
            retraces=sum(count_retraces(process.builds) for process in processes),
            xla_compiles=sum(process.xla_compiles for process in processes),
            seconds=seconds,
            processes=seen,
            is_complete=bool(seen) and not gaps,
            phases={str(phase): spent for phase, spent in account.phases.items()} if account else None,
            graphs=costliest_graphs(account.families, diagnosis.problems, directory) if account else [],
        )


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
    """Record a block as `record` does, and yield the raw recording with the report."""
    report = Report()
    recording, endings = None, []
    try:
        with watch_builds() as recording:
            yield report, recording
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            endings.append(f"The block was ended by {type(error).__name__}.")
        raise
    finally:
        if recording is not None and recording.is_complete:
            report._fill(
                [recording], directory, recording.ended - recording.seconds, recording.seconds, endings
            )


def report_on(saved: Saved) -> Report:
    """Return the report on a whole program's saved recording."""
    if saved.errors:
        raise UsageError(saved.errors[0])
    runs = saved.runs
    start = min((run.started for run in runs), default=0.0)
    seconds = max((run.ended for run in runs), default=0.0) - start
    endings = [ending for ending in dict.fromkeys(map(_ending, runs)) if ending]
    if saved.is_truncated or not runs:
        endings.append("The recording is truncated. This is what is left of it.")
    unseen = list(saved.unseen)
    if left_running := sum(run.left_running for run in runs):
        unseen.append(f"The program left {left_running} of its processes running, and they may trace more.")
    report = Report()
    report._fill(
        saved.processes, Path(runs[0].directory) if runs else Path.cwd(), start, seconds, endings, unseen
    )
    return report


def _ending(run: Run) -> str | None:
    """Return a note on how the run ended, or None if it ended well."""
    if run.status is None:
        return "The program is still running, or its recording was cut off."
    if run.status < 0:
        names = {known.value: known.name for known in signal.Signals}
        return f"The program was ended by {names.get(-run.status, f'signal {-run.status}')}."
    return f"The program exited with status {run.status}." if run.status else None
