"""Writes findings as annotations of a GitHub Actions workflow."""

from pathlib import Path

from tf_retracing.explain.finding import Finding
from tf_retracing.explain.render import printable, work_done

_IN_MESSAGES = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTIES = _IN_MESSAGES | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(finding: Finding, directory: Path, repository: Path) -> str:
    """Return the workflow command that shows a finding as a warning on its line.

    The finding names its file relative to `directory`, and GitHub wants it relative to `repository`.
    """
    properties = {}
    if finding.file:
        name, _, cell = finding.file.partition(", cell ")
        path = directory / name
        properties["file"] = (
            path.relative_to(repository) if path.is_relative_to(repository) else path
        ).as_posix()
        if not cell:  # A line number in a cell isn't a line number in the notebook's file.
            properties["line"] = str(finding.line)
    properties["title"] = f"tf-retracing: {finding.function} [{finding.cause}]"
    cost = [f"Cost: {work_done(finding.traces, finding.xla_compiles)}."] if finding.traces else []
    lines = [finding.reason, *finding.changes, *cost, *f"Fix: {finding.fix}".split("\n")]
    listed = ",".join(
        f"{key}={printable(text).translate(_IN_PROPERTIES)}" for key, text in properties.items()
    )
    message = "\n".join(map(printable, lines)).translate(_IN_MESSAGES)
    return f"::warning {listed}::{message}"
