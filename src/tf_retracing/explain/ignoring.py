"""`# tf-retracing: ignore`, or `ignore[shape]`, on a finding's line."""

import linecache
import re
from pathlib import Path

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.render import title, work_done

_COMMENT = re.compile(r"#\s*tf-retracing:\s*ignore(?:\s*\[(?P<causes>[^\]]*)|(?![\w-]))")


def is_ignored(finding: Finding, directory: Path) -> bool:
    return finding.cause in _ignored_causes(finding, directory)


def note_on(finding: Finding, directory: Path) -> str | None:
    """For a finding whose line has the comment, whether that fits or not."""
    causes = _ignored_causes(finding, directory)
    if finding.cause in causes:
        work = f": {work_done(finding.traces, finding.xla_compiles)}" if finding.traces else ""
        return f"{title(finding)} is ignored, as its line asks{work}."
    if unknown := [cause for cause in causes if cause not in list(Cause)]:
        return f"{title(finding)} is not ignored, since {unknown[0]!r} is not the name of a cause."
    return None


def _ignored_causes(finding: Finding, directory: Path) -> list[str]:
    comment = _COMMENT.search(_whole_line(finding, directory))
    if comment is None:
        return []
    return (
        list(Cause) if comment["causes"] is None else [each.strip() for each in comment["causes"].split(",")]
    )


def _whole_line(finding: Finding, directory: Path) -> str:
    """A recording keeps only the start of a long line. The file may have changed since, or be elsewhere."""
    if not (finding.file and finding.line and finding.source):
        return finding.source
    line = linecache.getline(str(directory / finding.file), finding.line).strip()
    return line if line.startswith(finding.source) else finding.source
