"""A fault as the user sees it."""

import linecache
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.explain.advice import advise
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault, find_faults
from tf_retracing.recording import Build, Origin

SHOWN_CHANGES = 3
_MAX_SOURCE = 160


@dataclass(frozen=True)
class Finding:
    """Repeated tracing or compiling that has one cause.

    Attributes:
        function: The name of the function that was traced or compiled.
        cause: One of `shape`, `dtype`, `python-value`, `object-identity`, `structure`, `variable`,
            `new-function`, `new-model`, `new-dataset`, `xla-shape` and `unknown`.
        argument: The path to the argument that varied most, or None where none is to blame.
        file: The file of the innermost frame of your own code, relative to the working directory if under it.
            In a notebook, its cell. None if no such frame was found.
        line: The line in that file.
        source: The text of that line.
        traces: The graphs built, including the first and those of nested functions.
        xla_compiles: The XLA compilations of those graphs.
        seconds: The time lost: that of tracing and compiling, less what the first call needed.
        reason: Why the work was repeated.
        changes: The arguments that varied most, each with a few of its values.
        fix: What to do about it.
        input_signature: For `shape`, source text that covers every call seen, if there can be one.
        case: The name of the case that measures the fix, or None.
    """

    function: str
    cause: Cause
    argument: str | None
    file: str | None
    line: int | None
    source: str
    traces: int
    xla_compiles: int
    seconds: float
    reason: str
    changes: tuple[str, ...]
    fix: str
    input_signature: str | None
    case: str | None


def diagnose(builds: Sequence[Build], directory: Path, *, strict: bool = False) -> list[Finding]:
    """The findings of a recording, the costliest first. Files under `directory` are named relative to it."""
    recorded = set(builds)
    findings = [_finding(fault, recorded, directory) for fault in find_faults(builds, strict=strict)]
    return sorted(findings, key=lambda finding: -finding.seconds)


def short_path(file: str, directory: Path) -> str:
    if cell := _notebook_cell(file):
        return cell
    path = Path(file)
    return str(path.relative_to(directory)) if path.is_relative_to(directory) else file


def _notebook_cell(file: str) -> str | None:
    """IPython compiles each cell under the name of a temporary file, which means nothing to a reader."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    name_of = getattr(getattr(shell, "compile", None), "format_code_name", None)
    return " ".join(name_of(file) or ()) if name_of else None


def _finding(fault: Fault, recorded: set[Build], directory: Path) -> Finding:
    builds, needed = fault.culprits + fault.followers, set(fault.needed)
    # A model's datasets count towards its finding, but it is named after the model's own function.
    leading = [
        build for build in fault.culprits if build.function.origin is not Origin.DATASET
    ] or fault.culprits
    site = Counter(build.site for build in leading).most_common(1)[0][0]
    lead = next(build for build in leading if build.site == site)
    advice = advise(fault, lead.function)
    name = lead.function.name
    if lead.function.source is None and lead.model_call:
        name = lead.model_call.name
    elif lead.function.source is None and lead.function.origin is Origin.DATASET:
        name = "tf.data pipeline"
    compiled = {build.parent for build in fault.culprits if build.xla_compiles} & recorded
    return Finding(
        function=name,
        cause=fault.cause,
        argument=(fault.changes[0].path or None) if fault.changes else None,
        file=short_path(site.file, directory) if site else None,
        line=site.line if site else None,
        source=linecache.getline(site.file, site.line or 0).strip()[:_MAX_SOURCE] if site else "",
        traces=sum(not build.xla_compiles for build in builds) + len(compiled),
        xla_compiles=sum(build.xla_compiles for build in builds),
        seconds=sum(build.seconds for build in builds if build not in needed),
        reason=advice.reason + (f" This happens inside {lead.library}." if lead.library else ""),
        changes=tuple(map(str, fault.changes[:SHOWN_CHANGES])),
        fix=advice.fix,
        input_signature=advice.input_signature,
        case=advice.case,
    )
