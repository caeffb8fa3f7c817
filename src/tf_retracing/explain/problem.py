"""Builds findings, and pairs each with its remedy and the builds behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tf_retracing.explain.advice import advice_for
from tf_retracing.explain.causes import Cause
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.places import leading_build, short_path
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.recording import Build, Function, Site
from tf_retracing.recording.calls import Observed


@dataclass(frozen=True)
class Problem:
    """A finding with its remedy and its builds, which is what `fix` is given."""

    finding: Finding
    remedy: Remedy
    fault: Fault | None = None  # None unless work was repeated.
    builds: Sequence[Build] = ()  # Every build of the program.
    observed: Observed = field(default_factory=Observed)  # What a trial of `fix` saw of the calls.
    big_graphs: Sequence[Build] = ()  # The traces that an unrolled loop or a large constant made costly.

    @property
    def costly_builds(self) -> Sequence[Build]:
        """Return the builds whose cost the finding counts."""
        return self.fault.builds if self.fault else self.big_graphs

    @property
    def culprits(self) -> list[Build]:
        """Return the builds that show the cause, or none if no work was repeated."""
        return self.fault.culprits if self.fault else []

    @property
    def lead(self) -> Build:
        """Return the build that the finding is named after."""
        return leading_build(self.culprits)

    @property
    def function(self) -> Function:
        """Return the function that was traced again and again."""
        return self.lead.function

    @property
    def sites(self) -> list[Site]:
        """Return the lines whose calls were traced."""
        return list(dict.fromkeys(build.site for build in self.culprits if build.site))

    @property
    def subject(self) -> object:
        """Return a key for the code that has the problem. An edit elsewhere in its file keeps the key."""
        if self.fault and (source := self.function.source):
            # Functions that share a name, as lambdas do, are told apart by their order in the file.
            name = self.function.name
            namesakes = (build.function.source for build in self.builds if build.function.name == name)
            lines = {site.line for site in namesakes if site and site.file == source.file}
            earlier = [line for line in lines if line < source.line]
            return self.finding.function, source.file, len(earlier)
        return self.finding.function, self.finding.file, self.finding.source

    @property
    def identity(self) -> object:
        """Return a key that matches this problem between two runs of a program."""
        return self.subject, self.finding.cause, self.finding.argument


def new_finding(function: str, cause: Cause, site: Site | None, remedy: Remedy, directory: Path) -> Finding:
    """Return a finding with its place and its advice. The caller fills in the argument and the costs."""
    return Finding(
        function=function,
        cause=cause,
        argument=None,
        file=short_path(site.file, directory) if site else None,
        line=site.line if site else None,
        source=site.text if site else "",
        traces=0,
        xla_compiles=0,
        seconds=0.0,
        reason=remedy.reason,
        changes=(),
        fix=advice_for(remedy),
        input_signature=remedy.signature,
        case=remedy.case,
    )
