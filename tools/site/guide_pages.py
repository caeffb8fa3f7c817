"""The generated parts of the pages that span all cases."""

from statistics import mode
from typing import NamedTuple

from matplotlib.figure import Figure

from tf_retracing.bench.catalog import CaseInfo, find_case
from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import cell_text, markdown, short_version, speed_up_text
from tools.site.bar_charts import speed_ups
from tools.site.builder import Builder, plain
from tools.site.case_page import badge
from tools.sources import Measured, Source, provenance
from tools.stories import Story


class Gain(NamedTuple):
    """What a case's recommended fix gains."""

    case: CaseInfo
    title: str
    measured: Measured
    real: Interval
    small: Interval
    figures: list[str]  # Under the headings that follow "Case".


GAIN_HEADINGS = ["Case", "Real workload", "Small workload"]


def gains(source: Source, stories: dict[str, Story]) -> list[Gain]:
    """The cases that were timed on both workloads, the largest gain first."""
    found = []
    for name, story in stories.items():
        case = find_case(name)
        measured = source.headline(case, story)
        if not (measured and measured.real):
            continue
        real, small = (_speed_up(case, result) for result in measured.workloads)
        if real and small:
            version = f" (TF {short_version(measured.real.tensorflow)})" if story.keras_2 else ""
            figures = [speed_up_text(case, result, case.recommended.name) for result in measured.workloads]
            found.append(Gain(case, story.title + version, measured, real, small, figures))
    return sorted(found, key=lambda gain: -gain.real.estimate)


def _speed_up(case: CaseInfo, result: CaseResult) -> Interval | None:
    """With too few samples for an interval, it has no width."""
    if not (gain := result.recommended_speed_up(case)):
        return None
    return result.speed_up_interval(case, case.recommended.name) or Interval(gain, gain, gain)


def gains_chart(found: list[Gain]) -> Figure:
    return speed_ups([(gain.title, gain.real, gain.small) for gain in found])


def gains_provenance(found: list[Gain]) -> str:
    """That of the usual version. A case on another says so in its title."""
    results = [result for gain in found for result in gain.measured.workloads]
    usual = mode(result.tensorflow for result in results)
    return provenance([result for result in results if result.tensorflow == usual])


def headline(build: Builder) -> str:
    def render(source: Source) -> str | None:
        found = gains(source, build.stories)
        if not found:
            return None
        alt = "The recommended fix's speed-up on the real workload: "
        alt += ", ".join(f"{gain.title} {gain.figures[0]}" for gain in found)
        rows = [[f"[{plain(gain.title)}](cases/{gain.case.name}.md)", *gain.figures] for gain in found]
        table = markdown([GAIN_HEADINGS, *rows], left=1)
        return "\n\n".join([build.chart(gains_chart(found), alt), table, gains_provenance(found)])

    return build.for_each_source(render, "make bench WORKLOAD=both")


def case_list(build: Builder) -> str:
    return "\n".join(f"- {build.link(case)}: {plain(case.summary)}" for case in build.cases)


def myths(build: Builder) -> str:
    def render(source: Source) -> str | None:
        measured = {case: source.headline(case, build.stories[case.name]) for case in build.cases}
        results = {case: each.workloads[0] for case, each in measured.items() if each}
        if not results:
            return None
        rows = [["Advice", "Output", "Traces (bad variant's)"]]
        for case, result in results.items():
            for variant in (variant for variant in case.variants if variant.role in ("myth", "trap")):
                advice = f"{badge(variant)} {plain(variant.summary)} {build.link(case, f'#{variant.name}')}"
                output = cell_text(Metric.CORRECT, result.cell(variant.name, Metric.CORRECT))
                rows.append([advice, output.replace("wrong", "**wrong**"), _work(result, variant.name, case)])
        note = "On each case's real workload, where that was measured.\n{ .provenance }"
        return f"{markdown(rows, left=2)}\n\n{note}"

    return build.for_each_source(render, "make")


def _work(result: CaseResult, variant: str, case: CaseInfo) -> str:
    own, bad = (
        cell_text(Metric.TRACES, result.cell(name, Metric.TRACES)) for name in (variant, case.first_bad.name)
    )
    compiles = result.cell(variant, Metric.XLA_COMPILES).value
    return f"{own} ({bad})" + (f"<br>{compiles:.0f} XLA" if compiles else "")
