"""Everything that there is to say about the recordings of a program's processes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain import ignoring, notes, rule
from tf_retracing.explain.faults import Fault, judge_builds
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.mistakes import mistake_findings
from tf_retracing.explain.waste import Occurrence, waste_findings
from tf_retracing.recording import Recording


class Diagnosis(NamedTuple):
    findings: list[Finding]  # Wrong answers and errors, and then the costliest first.
    harmless: list[str]
    blind_spots: list[str]
    faults: dict[Finding, Fault]  # For the findings of waste.
    ignored: list[Finding]  # Their faults are among `faults`, and each has a note among `harmless`.


def diagnose(processes: Sequence[Recording], directory: Path, *, strict: bool = False) -> Diagnosis:
    """Files under `directory` are named relative to it."""
    occurrences: list[Occurrence] = []
    harmless: list[str] = []
    blind_spots: list[str] = []
    for process in processes:
        judgement = judge_builds(process.builds, strict=strict)
        occurrences += [Occurrence(fault, process) for fault in judgement.faults]
        harmless += dict.fromkeys(notes.harmless_notes(process, judgement, directory))
        blind_spots += dict.fromkeys(notes.blind_spots(process))
    waste = waste_findings(occurrences, directory)
    findings = [*mistake_findings(processes, directory), *sorted(waste, key=_cost, reverse=True)]
    ignored = [finding for finding in findings if ignoring.is_ignored(finding, directory)]
    comments = [note for finding in findings if (note := ignoring.note_on(finding, directory))]
    findings = [finding for finding in findings if finding not in ignored]
    return Diagnosis(
        findings, [*comments, *notes.combined(harmless)], notes.combined(blind_spots), waste, ignored
    )


def _cost(finding: Finding) -> float:
    return finding.seconds + finding.memory_bytes / rule.BYTES_A_SECOND
