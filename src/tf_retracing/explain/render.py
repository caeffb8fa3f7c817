"""Lay findings out as text or as HTML."""

import html
import textwrap
from collections.abc import Sequence

from tf_retracing.explain.finding import Finding

SHOWN_FINDINGS = 20
_SHOWN_BYTES = 2_000_000  # Less than this is the allocator's noise.
_WIDTH = 100
_LABEL_WIDTH = 11
_LEFT = 'style="text-align:left"'


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def work_done(traces: int, xla_compiles: int) -> str:
    compiles = f", {counted(xla_compiles, 'XLA compilation')}" if xla_compiles else ""
    return counted(traces, "trace") + compiles


def printable(text: str) -> str:
    """Escape control characters, so that a value or a source line can't drive the terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def labelled(rows: Sequence[tuple[str, str, bool]]) -> str:
    """Each row is a label, a text, and whether the text is code, which stays on one line, ready to paste."""
    lines = []
    for label, text, is_code in (row for row in rows if row[1]):
        parts = [printable(text)] if is_code else textwrap.wrap(printable(text), _WIDTH - _LABEL_WIDTH)
        for index, part in enumerate(parts):
            lines.append(f"   {'' if index else label}".ljust(_LABEL_WIDTH) + part)
    return "\n".join(lines)


def as_text(headline: str, findings: Sequence[Finding], run_seconds: float, notes: Sequence[str] = ()) -> str:
    blocks = [headline]
    for number, finding in enumerate(findings[:SHOWN_FINDINGS], 1):
        blocks.append(f"{number}. {printable(title(finding))}\n{labelled(_rows(finding, run_seconds))}")
    blocks += _left_out(findings, "cheaper finding")
    blocks += [
        textwrap.fill(f"Note: {printable(note)}", _WIDTH, subsequent_indent="      ", break_on_hyphens=False)
        for note in notes[:SHOWN_FINDINGS]
    ]
    return "\n\n".join(blocks + _left_out(notes, "more note"))


def as_html(headline: str, findings: Sequence[Finding], run_seconds: float, notes: Sequence[str]) -> str:
    parts = [f"<p>{_escape(headline)}</p>"]
    for number, finding in enumerate(findings[:SHOWN_FINDINGS], 1):
        parts.append(f"<p><strong>{number}. {_escape(title(finding))}</strong></p><table>")
        for label, text, is_code in _rows(finding, run_seconds):
            cell = f"<code>{_escape(text)}</code>" if is_code else _escape(text)
            parts.append(f"<tr><th {_LEFT}>{label}</th><td {_LEFT}>{cell}</td></tr>")
        parts.append("</table>")
    lines = [*_left_out(findings, "cheaper finding"), *(f"Note: {note}" for note in notes[:SHOWN_FINDINGS])]
    parts += [f"<p>{_escape(line)}</p>" for line in lines + _left_out(notes, "more note")]
    # The classes stop Jupyter from typesetting a value that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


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
    place = f"{finding.file}:{finding.line}: " if finding.file else ""
    return f"{place}{finding.function} [{finding.cause}]"


def _rows(finding: Finding, run_seconds: float) -> list[tuple[str, str, bool]]:
    fix, _, code = finding.fix.partition("\n") if finding.input_signature else (finding.fix, "", "")
    rows = [
        ("Line", finding.source, True),
        ("Made", finding.made_at or "", True),
        ("Cause", finding.reason, False),
        *(("", change, True) for change in finding.changes),
        ("Cost", _cost(finding, run_seconds), False),
        ("Fix", fix, False),
        ("", code, True),
    ]
    if finding.case:
        rows.append(
            ("Case", f"cases/{finding.case}/ on the site, or: tf-retracing run {finding.case}", False)
        )
    return [row for row in rows if row[1]]
