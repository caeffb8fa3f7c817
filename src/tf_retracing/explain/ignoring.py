"""Reads the comment `# tf-retracing: ignore`, or `ignore[shape]`, on a finding's line."""

import linecache
import re
from pathlib import Path

from tf_retracing.explain.causes import Cause
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.render import title, work_done

_COMMENT = re.compile(r"#\s*tf-retracing:\s*ignore(?:\s*\[(?P<causes>[^\]]*)|(?![\w-]))")


def is_ignored(finding: Finding, directory: Path) -> bool:
    """Return whether a comment on the finding's line asks to ignore its cause."""
    return finding.cause in _ignored_causes(finding, directory)


def note_on(finding: Finding, directory: Path) -> str | None:
    """Return a note if the finding is ignored, or if the comment on its line names an unknown cause."""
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
    causes = comment["causes"]
    return list(Cause) if causes is None else [cause.strip() for cause in causes.split(",")]


def _whole_line(finding: Finding, directory: Path) -> str:
    """Return the finding's whole line, of which a recording keeps only the start.

    If the file has changed since or is missing, return that start.
    """
    if not (finding.file and finding.line and finding.source):
        return finding.source
    line = linecache.getline(str(directory / finding.file), finding.line).strip()
    return line if line.startswith(finding.source) else finding.source
