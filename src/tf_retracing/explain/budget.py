"""Fail a block that traces more than it should."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tf_retracing.explain import render
from tf_retracing.explain.finding import diagnose, short_path
from tf_retracing.explain.report import Report, report_and_recording
from tf_retracing.recording import Recording


class TraceBudgetExceeded(AssertionError):
    """A block went over its trace budget. The message is the diagnosis."""


def trace_budget(
    traces: int | None = None, *, retraces: int | None = None
) -> "contextlib._GeneratorContextManager[Report]":
    """Limit the tracing in a `with` block or a decorated function.

    With no limit given, first traces are allowed and retraces are not. An exception from the block
    passes through unchanged.

    Args:
        traces: The most graphs that may be built, first traces included.
        retraces: The most traces and XLA compilations that may repeat earlier work.

    Returns:
        A context manager that yields the block's [`Report`][tf_retracing.Report].

    Raises:
        TraceBudgetExceeded: At the end of the block, if it went over a limit.
        ValueError: If a limit is not a whole number of at least zero.
    """
    for name, limit in (("traces", traces), ("retraces", retraces)):
        if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 0):
            hint = " As a decorator, write @trace_budget()." if callable(limit) else ""
            raise ValueError(f"{name} must be a whole number of at least 0, not {limit!r}.{hint}")
    return _enforced(traces, 0 if traces is None and retraces is None else retraces)


@contextlib.contextmanager
def _enforced(traces: int | None, retraces: int | None) -> Iterator[Report]:
    __tracebackhide__ = True  # pytest then shows the failure at the user's block.
    directory = Path.cwd()
    with report_and_recording(directory) as (report, recording):
        yield report
    excesses = [
        f"{render.counted(used, noun)}, {limit} allowed"
        for noun, used, limit in (("trace", report.traces, traces), ("retrace", report.retraces, retraces))
        if limit is not None and used > limit
    ]
    if excesses:
        headline = f"Trace budget exceeded: {'; '.join(excesses)}."
        findings = diagnose(recording.builds, directory, strict=True)
        message = render.as_text(headline, findings, report.seconds)
        raise TraceBudgetExceeded(message if findings else f"{message}\n{_traced(recording, directory)}")


def _traced(recording: Recording, directory: Path) -> str:
    """Where nothing was repeated, all there is to say is what was traced."""
    counts = Counter(
        (build.site, build.function.name) for build in recording.builds if not build.xla_compiles
    )
    lines = []
    for (site, name), count in counts.most_common(render.SHOWN_FINDINGS):
        place = f"{short_path(site.file, directory)}:{site.line}: " if site else ""
        lines.append(render.printable(f"  {place}{name}, {render.counted(count, 'trace')}"))
    return "\n".join(lines)
