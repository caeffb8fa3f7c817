"""A finding, with its remedy and the evidence for both."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tf_retracing.explain.faults import Fault
from tf_retracing.explain.finding import Finding
from tf_retracing.explain.places import leading_build
from tf_retracing.explain.remedy.actions import Remedy
from tf_retracing.recording import Build, Function, Site
from tf_retracing.recording.calls import Observed


@dataclass(frozen=True)
class Problem:
    finding: Finding
    remedy: Remedy
    fault: Fault | None = None  # None unless work was repeated.
    builds: Sequence[Build] = ()  # All of the program's.
    observed: Observed = field(default_factory=Observed)
    big_graphs: Sequence[Build] = ()  # The traces that an unrolled loop or a large constant made costly.

    @property
    def costly_builds(self) -> Sequence[Build]:
        return self.fault.builds if self.fault else self.big_graphs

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
            # Functions that share a name, as lambdas do, are told apart by their order in the file.
            namesakes = (
                each.function.source for each in self.builds if each.function.name == self.function.name
            )
            earlier = {
                each.line
                for each in namesakes
                if each and each.file == source.file and each.line < source.line
            }
            return self.finding.function, source.file, len(earlier)
        return self.finding.function, self.finding.file, self.finding.source

    @property
    def identity(self) -> object:
        return self.subject, self.finding.cause, self.finding.argument
