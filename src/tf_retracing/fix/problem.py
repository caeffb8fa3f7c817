"""A finding, with the evidence that an edit is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_retracing.explain.diagnosis import diagnose
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.places import leading_build
from tf_retracing.recording import Build, Function, Recording, Site
from tf_retracing.recording.calls import Call


class NoEditError(Exception):
    """There is no such edit. The message, for the user, says why."""


@dataclass(frozen=True)
class Problem:
    finding: Finding
    fault: Fault | None  # None for a wrong answer or an error.
    processes: Sequence[Recording]
    calls: Sequence[Call]
    is_partial: bool  # Whether the run was cut short, so that later calls may differ from those seen.

    @property
    def culprits(self) -> list[Build]:
        return self.fault.culprits if self.fault else []

    @property
    def lead(self) -> Build:
        return leading_build(self.culprits)

    @property
    def function(self) -> Function:
        return self.lead.function

    @property
    def sites(self) -> list[Site]:
        """The lines whose calls were traced."""
        return list(dict.fromkeys(build.site for build in self.culprits if build.site))

    @property
    def subject(self) -> object:
        """What has the problem, in terms that outlast an edit elsewhere in its file."""
        if self.fault and (source := self.function.source):
            return self.finding.function, source.file
        return self.finding.function, self.finding.file, self.finding.source

    @property
    def identity(self) -> object:
        return self.subject, self.finding.cause, self.finding.argument


def find_problems(
    processes: Sequence[Recording], calls: Sequence[Call] = (), *, is_partial: bool = False
) -> list[Problem]:
    diagnosis = diagnose(processes, Path.cwd())
    return [
        Problem(finding, diagnosis.faults.get(finding), processes, calls, is_partial)
        for finding in diagnosis.findings
    ]
