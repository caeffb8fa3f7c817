"""A finding, with the evidence that an edit is made from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain.diagnosis import diagnose
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.places import leading_build
from tf_retracing.recording import Build, Function, Recording, Site
from tf_retracing.recording.calls import Batches, Traced


class NoEditError(Exception):
    """There is no such edit. The message, for the user, says why."""


class Observed(NamedTuple):
    """What a trial run knows beyond its recording."""

    batches: Sequence[Batches] = ()
    traced: Sequence[Traced] = ()
    files: Sequence[str] = ()  # The user's modules that were imported.
    is_partial: bool = False  # Whether the run was cut short, so that later calls may differ from those seen.


@dataclass(frozen=True)
class Problem:
    finding: Finding
    fault: Fault | None  # None for a wrong answer or an error.
    processes: Sequence[Recording]
    observed: Observed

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
            # Lambdas share a name, and are told apart by what their line assigns.
            assigned = re.split(r"[=(]", source.text)[0] if self.function.name.endswith("<lambda>") else ""
            return self.finding.function, source.file, assigned
        return self.finding.function, self.finding.file, self.finding.source

    @property
    def identity(self) -> object:
        return self.subject, self.finding.cause, self.finding.argument


def find_problems(processes: Sequence[Recording], observed: Observed | None = None) -> list[Problem]:
    diagnosis = diagnose(processes, Path.cwd())
    return [
        Problem(finding, diagnosis.faults.get(finding), processes, observed or Observed())
        for finding in diagnosis.findings
    ]
