"""Trace budgets, which fail a block that traces more than it should."""

import contextlib
import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from tf_retracing.explain import render
from tf_retracing.explain.builds import count_retraces, grouped, is_outermost
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.diagnosis import Diagnosis, diagnose
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.places import with_place
from tf_retracing.explain.report import Report, report_and_recording
from tf_retracing.recording import Recording, Site

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
_ABOUT_SIZE = (Cause.UNROLLED_LOOP, Cause.LARGE_CONSTANT)  # These causes never add a trace.
_USE_A_COPY = "For a result that no other test can change, test a fresh copy: tf.function(f.python_function)."


class TraceBudgetExceeded(AssertionError):
    """A block went over its trace budget. The message is the diagnosis."""


def trace_budget(traces: int | None = None, *, retraces: int | None = None) -> "_TraceBudget":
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
    limits = checked_limits(traces, retraces=retraces)
    caller = sys._getframe(1)
    return _TraceBudget(*limits, Site(caller.f_code.co_filename, caller.f_lineno))


def checked_limits(
    traces: int | None = None, *, retraces: int | None = None
) -> tuple[int | None, int | None]:
    """Validate the two limits and return them. If neither is given, no retrace is allowed."""
    for name, limit in (("traces", traces), ("retraces", retraces)):
        if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 0):
            hint = " As a decorator, write @trace_budget()." if callable(limit) else ""
            raise ValueError(f"{name} must be a whole number of at least 0, not {limit!r}.{hint}")
    return traces, 0 if traces is None and retraces is None else retraces


def budgets_made() -> int:
    """Return how many budgets this process has created, so that pytest can notice an unused fixture."""
    return _TraceBudget.made


def warn(message: str, site: Site) -> None:
    """Show a warning at a line of the user's, without raising even where warnings are errors.

    A test suite that passed before these warnings were added must still pass.
    """
    try:
        warnings.warn_explicit(message, UserWarning, site.file, site.line)
    except UserWarning as warning:
        warnings.showwarning(warning, UserWarning, site.file, site.line)


class _TraceBudget(contextlib.ContextDecorator):
    """The context manager and decorator that `trace_budget` returns. It warns if it is never used."""

    made = 0  # How many budgets this process has created.

    def __init__(self, traces: int | None, retraces: int | None, site: Site) -> None:
        _TraceBudget.made += 1
        self._limits, self._site = (traces, retraces), site
        self._open: list[contextlib.AbstractContextManager[Report]] = []
        self._is_used = False

    def __enter__(self) -> Report:
        self._is_used = True
        block = enforced(*self._limits, self._site)
        report = block.__enter__()
        self._open.append(block)
        return report

    def __exit__(self, *exception: Any) -> bool | None:
        __tracebackhide__ = True
        return self._open.pop().__exit__(*exception)

    def __call__(self, function: Decorated) -> Decorated:
        self._is_used = True
        lazy = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        if any(is_lazy(function) for is_lazy in lazy):
            warn("This trace budget ends before the function's body runs. Use `with` inside it.", self._site)
        return super().__call__(function)

    def _recreate_cm(self) -> "_TraceBudget":
        return _TraceBudget(*self._limits, self._site)

    def __del__(self) -> None:
        if not self._is_used:
            warn("This trace budget was never entered, so it checked nothing. Use it in `with`.", self._site)


@contextlib.contextmanager
def enforced(traces: int | None, retraces: int | None, site: Site) -> Iterator[Report]:
    """Record a block, and raise TraceBudgetExceeded if it goes over either limit."""
    __tracebackhide__ = True  # pytest then shows the failure at the user's block.
    directory = Path.cwd()
    with report_and_recording(directory) as (report, recording):
        yield report
    diagnosis = diagnose([recording], directory, strict=True)
    spent_traces, spent_retraces = _spent(recording, diagnosis)
    excesses = [
        f"{render.counted(used, noun)}, {limit} allowed"
        for noun, used, limit in (("trace", spent_traces, traces), ("retrace", spent_retraces, retraces))
        if limit is not None and used > limit
    ]
    if excesses:
        raise TraceBudgetExceeded(_failure_message(excesses, diagnosis.findings, recording, directory))
    cold_traces, cold_retraces = _if_cold(spent_traces, spent_retraces, recording)
    # With traces=0, the user means the functions to have been traced already.
    if traces != 0 and (cold_traces > _or_unlimited(traces) or cold_retraces > _or_unlimited(retraces)):
        names = ", ".join(sorted({function.name for function in recording.warm_graphs}))
        warn(
            f"This trace budget holds only because {names} had been traced before it. {_USE_A_COPY} "
            "If that warm-up is meant, say so with trace_budget(traces=0).",
            site,
        )


def _spent(recording: Recording, diagnosis: Diagnosis) -> tuple[int, int]:
    """Return the block's traces and retraces, without those that an ignored finding wasted."""
    ignored = [problem.fault for problem in diagnosis.ignored if problem.fault]
    forgiven = {build for fault in ignored for build in fault.wasted}
    traces = recording.traces - sum(not build.xla_compiles for build in forgiven)
    return traces, count_retraces([build for build in recording.builds if build not in forgiven])


def _if_cold(traces: int, retraces: int, recording: Recording) -> tuple[int, int]:
    """Return the traces and retraces that the block would have had if nothing had been traced before it."""
    warm = recording.warm_graphs
    graphs = sum(warm.values())
    return traces + graphs, retraces + graphs - len(warm)  # A function's first graph is no retrace.


def _or_unlimited(limit: int | None) -> float:
    return float("inf") if limit is None else limit


def _failure_message(
    excesses: list[str], findings: list[Finding], recording: Recording, directory: Path
) -> str:
    findings = [finding for finding in findings if finding.cause not in _ABOUT_SIZE]
    message = render.as_text(f"Trace budget exceeded: {'; '.join(excesses)}.", findings, recording.seconds)
    if not findings:
        message += f"\n{_list_traces(recording, directory)}"
    by_function = grouped(filter(is_outermost, recording.builds), lambda trace: trace.function)
    if traced_before := {traces[0].function.name for traces in by_function if not traces[0].is_first}:
        names = render.printable(", ".join(sorted(traced_before)))
        earlier = f"{names} had been traced before this block, so each trace here is a retrace."
        message += f"\n\n{earlier} {_USE_A_COPY}"
    return message


def _list_traces(recording: Recording, directory: Path) -> str:
    """List the traced functions, for a failure that has no finding to show."""
    counts = Counter(
        (build.site, build.function.name) for build in recording.builds if not build.xla_compiles
    )
    return "\n".join(
        render.printable(f"  {with_place(name, site, directory)}, {render.counted(count, 'trace')}")
        for (site, name), count in counts.most_common(render.SHOWN_FINDINGS)
    )
