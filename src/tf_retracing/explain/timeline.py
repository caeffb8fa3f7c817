"""Writes a recording in the Chrome trace format, which Perfetto opens."""

from collections.abc import Iterator
from typing import Any

from tf_retracing.errors import UsageError
from tf_retracing.recording import Recording, Saved
from tf_retracing.recording.phases import Phase, Span, slices_of


def as_timeline(saved: Saved) -> dict[str, Any]:
    """Return the timeline as JSON data, with a track for each process and thread."""
    if not all(process.has_phases for process in saved.processes):
        raise UsageError("can't write a timeline: an earlier release made this recording, without phases.")
    starts = [span.start for process in saved.processes for span in process.spans.values()]
    origin = min([run.started for run in saved.runs] + starts, default=0.0)
    # The processes are numbered afresh, since processes on different machines may share an id.
    events = [
        {"pid": number, **event}
        for number, process in enumerate(saved.processes, 1)
        for event in _events(process, origin)
    ]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _events(process: Recording, origin: float) -> Iterator[dict[str, Any]]:
    def timed(start: float, end: float) -> dict[str, Any]:
        begin, finish = round((start - origin) * 1e6), round((end - origin) * 1e6)
        return {"ph": "X", "ts": begin, "dur": finish - begin}

    yield {"ph": "M", "tid": 0, "name": "process_name", "args": {"name": f"Process {process.pid}"}}
    for thread in process.threads.values():
        yield {"ph": "M", "tid": thread.number, "name": "thread_name", "args": {"name": thread.name}}
        spans = [span for span in process.spans.values() if span.thread == thread.number]
        for span in sorted(spans, key=lambda span: (span.start, -(span.end or process.ended))):
            if span.end != span.start:
                yield {
                    "tid": thread.number,
                    **timed(span.start, span.end or process.ended),
                    **_span_labels(span, process),
                }
        for time_slice in slices_of(spans, origin, process.ended):
            if time_slice.span is None:
                name = f"{Phase.RUNNING.label}, {time_slice.density:.0%} of this time"
                yield {
                    "tid": thread.number,
                    **timed(time_slice.start, time_slice.end),
                    "name": name,
                    "cat": Phase.RUNNING,
                }


def _span_labels(span: Span, process: Recording) -> dict[str, Any]:
    begun = process.begun.get(span.build)
    subject = span.name or (begun.function.name if begun else "")
    details = {"line": f"{begun.site.file}:{begun.site.line}"} if begun and begun.site else {}
    details |= {"ended": "never"} if span.end is None else {}
    return {"name": ": ".join(filter(None, [span.phase.label, subject])), "cat": span.phase, "args": details}
