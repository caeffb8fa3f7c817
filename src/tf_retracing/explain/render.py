"""Lay findings out as text or as HTML."""

import html
import textwrap
from collections.abc import Sequence

from tf_retracing.explain.finding import Finding

SHOWN_FINDINGS = 20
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


def as_text(headline: str, findings: Sequence[Finding], run_seconds: float) -> str:
    blocks = [headline]
    for number, finding in enumerate(findings[:SHOWN_FINDINGS], 1):
        lines = [f"{number}. {printable(_title(finding))}"]
        for label, text, is_code in _rows(finding, run_seconds):
            # Code stays on one line, ready to paste.
            parts = [printable(text)] if is_code else textwrap.wrap(printable(text), _WIDTH - _LABEL_WIDTH)
            for index, part in enumerate(parts):
                lines.append(f"   {'' if index else label}".ljust(_LABEL_WIDTH) + part)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks + _left_out(findings))


def as_html(headline: str, findings: Sequence[Finding], run_seconds: float) -> str:
    parts = [f"<p>{_escape(headline)}</p>"]
    for number, finding in enumerate(findings[:SHOWN_FINDINGS], 1):
        parts.append(f"<p><strong>{number}. {_escape(_title(finding))}</strong></p><table>")
        for label, text, is_code in _rows(finding, run_seconds):
            cell = f"<code>{_escape(text)}</code>" if is_code else _escape(text)
            parts.append(f"<tr><th {_LEFT}>{label}</th><td {_LEFT}>{cell}</td></tr>")
        parts.append("</table>")
    parts += [f"<p>{line}</p>" for line in _left_out(findings)]
    # The classes stop Jupyter from typesetting a value that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _left_out(findings: Sequence[Finding]) -> list[str]:
    extra = len(findings) - SHOWN_FINDINGS
    return [f"And {counted(extra, 'cheaper finding')}, listed in the JSON report."] if extra > 0 else []


def _title(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}: " if finding.file else ""
    return f"{place}{finding.function} [{finding.cause}]"


def _rows(finding: Finding, run_seconds: float) -> list[tuple[str, str, bool]]:
    """A label, a text, and whether the text is code."""
    share = min(finding.seconds / run_seconds, 1) if run_seconds else 0
    work = work_done(finding.traces, finding.xla_compiles)
    cost = f"{work}; {finding.seconds:.2f} s lost, {share:.0%} of the run"
    fix, _, code = finding.fix.partition("\n") if finding.input_signature else (finding.fix, "", "")
    rows = [
        ("Line", finding.source, True),
        ("Cause", finding.reason, False),
        *(("", change, True) for change in finding.changes),
        ("Cost", cost, False),
        ("Fix", fix, False),
        ("", code, True),
    ]
    if finding.case:
        rows.append(
            ("Case", f"cases/{finding.case}/ on the site, or: tf-retracing run {finding.case}", False)
        )
    return [row for row in rows if row[1]]
