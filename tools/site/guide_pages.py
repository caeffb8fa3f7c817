"""Writes the generated parts of the pages that span all cases."""

from statistics import mode
from typing import NamedTuple

from tf_retracing.bench.catalog import CaseInfo, find_case
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import cell_text, markdown, speed_up_text
from tools.site.bar_charts import speed_ups
from tools.site.builder import Builder, plain
from tools.site.case_page import badge, keras_label
from tools.sources import Measured, Source, provenance
from tools.stories import Story


class Gain(NamedTuple):
    """What a case's recommended fix gains."""

    case: CaseInfo
    title: str
    measured: Measured
    real: Interval
    small: Interval
    figures: list[str]  # The two speed-ups as text.

    @property
    def bar(self) -> tuple[str, Interval, Interval]:
        """Return the case's row in a chart of speed-ups."""
        return self.title, self.real, self.small


GAIN_HEADINGS = ["Case", "Real workload", "Small workload"]


def gains(source: Source, stories: dict[str, Story]) -> list[Gain]:
    """Return the gains of the cases that were timed on both workloads, the largest first."""
    found = []
    for name, story in stories.items():
        case = find_case(name)
        measured = source.headline(case, story)
        if not (measured and measured.real):
            continue
        real, small = (_speed_up(case, result) for result in measured.workloads)
        if real and small:
            version = f" ({keras_label(measured.real)})" if story.keras_2 else ""
            figures = [speed_up_text(case, result, case.recommended.name) for result in measured.workloads]
            found.append(Gain(case, story.title + version, measured, real, small, figures))
    return sorted(found, key=lambda gain: -gain.real.estimate)


def _speed_up(case: CaseInfo, result: CaseResult) -> Interval | None:
    """Return the recommended fix's speed-up. With too few samples, its interval has no width."""
    if not (gain := result.recommended_speed_up(case)):
        return None
    return result.speed_up_interval(case, case.recommended.name) or Interval(gain, gain, gain)


def gains_provenance(found: list[Gain]) -> str:
    """Return the small print for the version that most cases use. The others say so in their titles."""
    results = [result for gain in found for result in gain.measured.workloads]
    usual = mode(result.tensorflow for result in results)
    return provenance([result for result in results if result.tensorflow == usual])


def headline(build: Builder) -> str:
    """Show what every case's recommended fix gains, in a chart and a table."""

    def render(source: Source) -> str | None:
        found = gains(source, build.stories)
        if not found:
            return None
        alt = "The recommended fix's speed-up on the real workload: "
        alt += ", ".join(f"{gain.title} {gain.figures[0]}" for gain in found)
        rows = [[f"[{plain(gain.title)}](cases/{gain.case.name}.md)", *gain.figures] for gain in found]
        chart = build.chart(speed_ups([gain.bar for gain in found]), alt)
        table = markdown([GAIN_HEADINGS, *rows], left=1)
        return "\n\n".join([chart, table, gains_provenance(found)])

    return build.for_each_source(render, "make bench WORKLOAD=both")


def case_list(build: Builder) -> str:
    """List the cases, each with its summary."""
    return "\n".join(f"- {build.link(case)}: {plain(case.summary)}" for case in build.cases)


def myths(build: Builder) -> str:
    """Tabulate every myth and trap, with its output and its traces."""

    def render(source: Source) -> str | None:
        measured = {case: source.headline(case, build.stories[case.name]) for case in build.cases}
        results = {case: found.workloads[0] for case, found in measured.items() if found}
        if not results:
            return None
        rows = [["Advice", "Output", "Traces with the advice", "Traces without it"]]
        for case, result in results.items():
            for variant in (variant for variant in case.variants if variant.role in ("myth", "trap")):
                advice = f"{badge(variant)} {plain(variant.summary)} {build.link(case, f'#{variant.name}')}"
                output = cell_text(Metric.CORRECT, result.cell(variant.name, Metric.CORRECT))
                counts = (_counts(result, name) for name in (variant.name, case.first_bad.name))
                rows.append([advice, output.replace("wrong", "**wrong**"), *counts])
        return markdown(rows, left=2)

    return build.for_each_source(render, "make")


def _counts(result: CaseResult, variant: str) -> str:
    """Format a variant's traces, with its XLA compiles below them if it has any."""
    traces = cell_text(Metric.TRACES, result.cell(variant, Metric.TRACES))
    compiles = result.cell(variant, Metric.XLA_COMPILES).value
    return traces + (f"<br>{compiles:.0f} compiles" if compiles else "")
