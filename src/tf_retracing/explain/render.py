"""Lays a report out as text or as HTML."""

import html
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from tf_retracing.explain.finding import Finding, GraphCost
from tf_retracing.recording.phases import Phase

SHOWN_FINDINGS = 20
_SHOWN_BYTES = 2_000_000  # Less than this is the allocator's noise.
SHOWN_SHARE = 0.05  # A graph that took a smaller share of the run is shown only if it is the costliest.
_SHOWN_SECONDS = 0.005
_BAR_WIDTH = 40
_WIDTH = 100
_LABEL_WIDTH = 11
_LEFT = 'style="text-align:left"'
_RIGHT = 'style="text-align:right;padding-right:.6em"'
_PHASE_TABLE = 'class="phases" style="width:100%;max-width:45em;table-layout:auto;white-space:nowrap"'
_HINTED_SECONDS = 5  # With less time than this in "everything else", the hint below isn't shown.
_ABOUT_OTHER = (
    "Everything else is Python, eager operations and waiting, such as building models or reading data. "
    "A Python profiler can split it further."
)
Row = tuple[str, str, bool]  # A label, a text, and whether the text is code.


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 trace" or "2 traces"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def work_done(traces: int, xla_compiles: int) -> str:
    """Return a phrase such as "3 traces, 2 XLA compilations"."""
    compiles = f", {counted(xla_compiles, 'XLA compilation')}" if xla_compiles else ""
    return counted(traces, "trace") + compiles


def printable(text: str) -> str:
    """Escape control characters, so that a value or a source line can't drive the terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def labelled(rows: Sequence[Row]) -> str:
    """Lay rows out under their labels. Text is wrapped, and code stays on one line, ready to paste."""
    lines = []
    for label, text, is_code in (row for row in rows if row[1]):
        parts = [printable(text)] if is_code else textwrap.wrap(printable(text), _WIDTH - _LABEL_WIDTH)
        for index, part in enumerate(parts):
            lines.append(f"   {'' if index else label}".ljust(_LABEL_WIDTH) + part)
    return "\n".join(lines)


def duration(seconds: float) -> str:
    """Format a time with fewer decimals the longer it is."""
    decimals = 0 if seconds >= 10 else 1 if seconds >= 1 else 2
    return f"{seconds:.{decimals}f} s"


def as_text(
    headline: str,
    findings: Sequence[Finding],
    run_seconds: float,
    notes: Sequence[str] = (),
    phases: Mapping[str, float] | None = None,
    graphs: Sequence[GraphCost] = (),
) -> str:
    """Return a report as text for a terminal."""
    blocks = [headline]
    if rows := _phase_rows(phases, run_seconds):
        bars = [
            f"   {label:<21}{time:>8}{share:>6.0%}  {'#' * round(_BAR_WIDTH * share)}"
            for label, time, share in rows
        ]
        blocks.append("\n".join(map(str.rstrip, bars)))
        blocks += [textwrap.fill(hint, _WIDTH) for hint in _hints(phases)]
    blocks += [
        f"{printable(heading)}\n{labelled(rows)}"
        for heading, rows in _sections(findings, graphs, run_seconds)
    ]
    blocks += _left_out(findings, "cheaper finding")
    blocks += [
        textwrap.fill(f"Note: {printable(note)}", _WIDTH, subsequent_indent="      ", break_on_hyphens=False)
        for note in notes[:SHOWN_FINDINGS]
    ]
    return "\n\n".join(blocks + _left_out(notes, "more note"))


def as_html(
    headline: str,
    findings: Sequence[Finding],
    run_seconds: float,
    notes: Sequence[str],
    phases: Mapping[str, float] | None,
    graphs: Sequence[GraphCost],
) -> str:
    """Return a report as a fragment of HTML."""
    parts = [f"<p>{_escape(headline)}</p>"]
    if phase_rows := _phase_rows(phases, run_seconds):
        parts.append(f"<table {_PHASE_TABLE}>{''.join(_html_bar(*row) for row in phase_rows)}</table>")
        parts += [f"<p>{hint}</p>" for hint in _hints(phases)]
    for heading, rows in _sections(findings, graphs, run_seconds):
        parts.append(f"<p><strong>{_escape(heading)}</strong></p><table>")
        for label, text, is_code in rows:
            cell = f"<code>{_escape(text)}</code>" if is_code else _escape(text)
            parts.append(f"<tr><th {_LEFT}>{label}</th><td {_LEFT}>{cell}</td></tr>")
        parts.append("</table>")
    lines = [*_left_out(findings, "cheaper finding"), *(f"Note: {note}" for note in notes[:SHOWN_FINDINGS])]
    parts += [f"<p>{_escape(line)}</p>" for line in lines + _left_out(notes, "more note")]
    # The classes stop Jupyter from typesetting a value that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_bar(label: str, time: str, share: float) -> str:
    bar = f'<div style="width:{share:.1%};min-width:1px;height:1em;background:#d9622b"></div>'
    figures = f"<td {_RIGHT}>{time}</td><td {_RIGHT}>{share:.0%}</td>"
    return f'<tr><th {_LEFT}>{label}</th>{figures}<td style="width:100%">{bar}</td></tr>'


def _hints(phases: Mapping[str, float] | None) -> list[str]:
    """Say where to look next if most of a long run was outside graphs."""
    is_mostly_other = phases and phases[Phase.OTHER] > max(sum(phases.values()) / 2, _HINTED_SECONDS)
    return [_ABOUT_OTHER] if is_mostly_other else []


def _phase_rows(phases: Mapping[str, float] | None, run_seconds: float) -> list[tuple[str, str, float]]:
    spent = (phases or {}).items()
    return [(Phase(key).label, duration(seconds), seconds / run_seconds) for key, seconds in spent if seconds]


def _sections(
    findings: Sequence[Finding], graphs: Sequence[GraphCost], run_seconds: float
) -> Iterator[tuple[str, list[Row]]]:
    for number, finding in enumerate(findings[:SHOWN_FINDINGS], 1):
        yield f"{number}. {title(finding)}", _rows(finding, run_seconds)
    for rank, graph in enumerate(graphs):
        if not rank or sum(graph.phases.values()) >= SHOWN_SHARE * run_seconds:
            place = f" at {graph.file}:{graph.line}" if graph.file else ""
            yield f"The graph of {graph.function}{place}", _graph_rows(graph)


def _graph_rows(graph: GraphCost) -> list[Row]:
    spent = sorted(graph.phases.items(), key=lambda item: -item[1])
    times = [f"{Phase(key).label} {duration(seconds)}" for key, seconds in spent if seconds >= _SHOWN_SECONDS]
    size = counted(graph.operations, "operation")
    if graph.constant_bytes >= _SHOWN_BYTES:
        size += f", {graph.constant_bytes / 1e6:,.0f} MB of constants"
    rows = [
        ("Time", "; ".join(times), False),
        ("Size", f"{size}; {counted(graph.runs, 'run')}" if graph.operations else "", False),
        ("Made by", "; ".join(f"{share:.0%} {author}" for author, share in graph.made_by.items()), False),
        ("Try", graph.advice, False),
        ("Case", _case(graph.case), False),
    ]
    return [row for row in rows if row[1]]


def _case(name: str | None) -> str:
    return f"cases/{name}/ on the site, or: tf-retracing run {name}" if name else ""


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _left_out(items: Sequence[object], noun: str) -> list[str]:
    extra = len(items) - SHOWN_FINDINGS
    return [f"And {counted(extra, noun)}, listed in the JSON report."] if extra > 0 else []


def _cost(finding: Finding, run_seconds: float) -> str:
    if not (finding.traces or finding.xla_compiles):
        return f"In {finding.processes} processes" if finding.processes > 1 else ""
    work = work_done(finding.traces, finding.xla_compiles)
    if finding.processes > 1:
        work += f" in {finding.processes} processes"
    share = min(finding.seconds / finding.processes / run_seconds, 1) if run_seconds else 0
    bound = "at least " if finding.is_lower_bound else ""
    lost = f"{bound}{finding.seconds:.2f} s lost, {share:.0%} of the run"
    held = [f"{finding.memory_bytes / 1e6:,.0f} MB held"] if finding.memory_bytes >= _SHOWN_BYTES else []
    warned = [f"{counted(finding.warnings, 'warning')} from TensorFlow"] if finding.warnings else []
    return "; ".join([work, lost, *held, *warned])


def title(finding: Finding) -> str:
    """Return a finding's heading: its place, its function and its cause."""
    place = f"{finding.file}:{finding.line}: " if finding.file else ""
    return f"{place}{finding.function} [{finding.cause}]"


def _rows(finding: Finding, run_seconds: float) -> list[Row]:
    fix, _, code = finding.fix.partition("\n") if finding.input_signature else (finding.fix, "", "")
    rows = [
        ("Line", finding.source, True),
        ("Made", finding.made_at or "", True),
        ("Cause", finding.reason, False),
        *(("", change, True) for change in finding.changes),
        ("Cost", _cost(finding, run_seconds), False),
        ("Fix", fix, False),
        ("", code, True),
        ("Case", _case(finding.case), False),
    ]
    return [row for row in rows if row[1]]
