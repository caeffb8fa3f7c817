"""Writes the generated sentences of a case's page."""

from collections.abc import Callable
from functools import partial

from tf_retracing.bench.catalog import VariantInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import ratio, seconds, short_version
from tf_retracing.explain.render import work_done
from tf_retracing.recording.phases import BUILDING
from tools.site.bar_charts import cold_times
from tools.site.builder import Builder, fenced, plain
from tools.sources import Measured, Source, provenance
from tools.speed_ups import SpeedUp, compare_times, speed_up, typical_time

CLEARLY_SLOWER = 1.1  # A smaller loss isn't worth a sentence.
ONE_SAMPLE_NOISE = 2  # A single time can be off by this factor.


def badge(variant: VariantInfo) -> str:
    """Return the coloured label of a variant's role."""
    return f'<span class="role role-{variant.role}">{"recommended" if variant.best else variant.role}</span>'


def keras_label(result: CaseResult) -> str:
    """Name the major version of Keras that a result was measured with, such as "Keras 2"."""
    return f"Keras {result.runtime['keras'][0]}"


def terms(build: Builder) -> str:
    """Define the words that the figures on a case's page use."""
    case = build.case
    sentences = ["Times are *cold*: they cover the whole job in a new process, tracing included."]
    if case.real:
        sentences.append(
            "The *real workload* is a job of the kind and size that people run: "
            f"here, {plain(case.real.summary)} ({case.real.size} {case.real.unit})."
        )
    sentences.append(
        f"The *small workload* is a tiny job ({case.default_size} {case.unit}), "
        "in which the cost of building graphs stands out. "
        "A *variant* is one way to write the job: the bad code, a fix, a *baseline* that runs eagerly, "
        "a *myth* that doesn't help, or a *trap* that gives a wrong answer."
    )
    return f"{' '.join(sentences)}\n\n{build.define_sources() if build.has_own_run else ''}"


def gain_in_brief(build: Builder) -> str:
    """State the recommended fix's gain on the page's first screen, in words that need no definition."""
    case = build.case
    for source in build.sources:
        sentences, jobs = [], {}
        for measured in source.shown(case, build.story):
            result = measured.workloads[0]
            if found := _recommended_gain(build, result):
                version = f" on {keras_label(result)}" if build.story.keras_2 else ""
                times = f"{seconds(found.seconds_after)} instead of {seconds(found.seconds_before)}"
                doubt = f", which {_doubt(found)}" if _doubt(found) else ""
                sentences.append(f"**{ratio(found.factor)} as fast**{version} ({times}){doubt}")
                real = case.real if result.workload == "real" else None
                jobs[result.workload] = plain(real.summary) if real else "a tiny job"
        if sentences:
            job = ", and on ".join(jobs.values())
            who = "We" if source is build.sources[0] else "You"
            return (
                f"**Gain:** the fix makes the job {', and '.join(sentences)}. "
                f"{who} [measured that](#what-it-gains) on {job}.\n{{ .gain }}"
            )
    return ""


def gain(build: Builder) -> str:
    """Show what the recommended fix gains over the whole job, in sentences and a chart."""
    case = build.case

    def render(source: Source) -> str | None:
        parts = []
        for measured in source.shown(case, build.story):
            gains = [(result, _recommended_gain(build, result)) for result in measured.workloads]
            rated = [(result, found) for result, found in gains if found]
            if not rated:
                continue
            if build.story.keras_2:
                parts.append(version_title(measured.small))
            sentences = [_gain_sentences(build, result, found) for result, found in rated]
            charted, found = rated[0]
            alt = f"Cold time of each variant. The recommended fix's speed-up is {found.text}."
            chart = build.chart(cold_times(case, build.story, charted, found.rounds), alt)
            parts += [sentences[0], chart, *sentences[1:], provenance([result for result, _ in rated])]
        return "\n\n".join(parts)

    return f"{terms(build)}\n\n{build.for_each_source(render, f'make CASES={case.name}')}"


def version_title(result: CaseResult) -> str:
    """Return the title of the figures from one version of Keras."""
    return f"**{keras_label(result)} (TensorFlow {short_version(result.tensorflow)})**"


def _recommended_gain(build: Builder, result: CaseResult) -> SpeedUp | None:
    return speed_up(build.case, build.story, result, build.case.recommended)


def _gain_sentences(build: Builder, result: CaseResult, found: SpeedUp) -> str:
    fix, bad = build.case.recommended.name, found.against
    factor, _, bounds = found.text.partition(" ")
    claim = f"**{factor} as fast** {bounds}".rstrip()
    sentences = [
        f"On the {result.workload} workload, `{fix}` takes {seconds(found.seconds_after)} "
        f"instead of {seconds(found.seconds_before)}: {claim}.",
        f"That {_doubt(found)}." if _doubt(found) else "",
    ]
    if result.never_traces(bad):
        sentences.append("The bad code doesn't trace here, so none of the difference comes from retracing.")
    elif work(result, fix) and work(result, fix) != work(result, bad):
        sentences.append(f"The bad code makes {work(result, bad)}, and the fix makes {work(result, fix)}.")
    splits = [typical_time(result, name, Metric.COLD, found.rounds).phases for name in (bad, fix)]
    if all(splits):
        before, after = (sum(split[phase] for phase in BUILDING) for split in splits)
        change = f"{seconds(before)} before the fix, and {seconds(after) if after else 'no time'} after it"
        sentences.append(f"[Building graphs](../method.md#phases) takes {change}.")
    return " ".join(filter(None, sentences))


def _doubt(found: SpeedUp) -> str:
    """Return "is no gain" or "may be noise" if that is true of a speed-up, and otherwise nothing."""
    if found.factor <= 1:
        return "is no gain"
    may_be_noise = found.interval.low <= 1 if found.interval else found.factor < ONE_SAMPLE_NOISE
    return "may be noise" if may_be_noise else ""


def work(result: CaseResult, variant: str) -> str:
    """Format a variant's traces and XLA compiles, or return nothing if they weren't counted."""
    traces, compiles = (result.cell(variant, metric).value for metric in (Metric.TRACES, Metric.XLA_COMPILES))
    if traces is None:
        return ""
    return work_done(int(traces), int(compiles or 0)).replace(", ", " with ")


def _labelled(build: Builder, describe: Callable[[Measured], str]) -> list[str]:
    """Describe each source's results. Running text has no tabs, so each line names its source and Keras."""
    lines = []
    for source in build.sources:
        for measured in source.shown(build.case, build.story):
            labels = [source.label] if build.has_own_run else []
            labels += [keras_label(measured.small)] if build.story.keras_2 else []
            if text := describe(measured):
                lines.append(f"{', '.join(labels)}: {text}" if labels else text)
    return lines


def _figures(build: Builder, describe: Callable[[Measured], str]) -> str:
    """Return the lines of small figures that follow a variant's name in a list."""
    return "".join(f'<span class="figures">{line}</span><br>' for line in _labelled(build, describe))


def _name(build: Builder, variant: VariantInfo) -> str:
    """Return a variant's name and badge. The name links to its code, and is the anchor for links to it."""
    code = f"../../notebooks/{build.case.name}/#{variant.name}"
    return f'<a id="{variant.name}" href="{code}"><code>{variant.name}</code></a> {badge(variant)}'


def variant(build: Builder, name: str) -> str:
    """Start a list item about a fix or a baseline, with its name and its speed-ups."""
    info = build.case.variant(name)
    return f"{cure(build, name)}{_figures(build, partial(_speed_ups, build, info))}"


def cure(build: Builder, name: str) -> str:
    """Start a list item about a fix, with its name and any bad variant that the page says it cures."""
    cured = f" cures `{build.story.cures[name]}`" if name in build.story.cures else ""
    return f"{_name(build, build.case.variant(name))}{cured}<br>"


def _speed_ups(build: Builder, variant: VariantInfo, measured: Measured) -> str:
    figures = []
    for result in measured.workloads:
        if found := speed_up(build.case, build.story, result, variant):
            is_unclear = found.interval and found.interval.low <= 1 <= found.interval.high
            remark = " (within the noise)" if is_unclear else ""
            figures.append(f"{found.text} on the {result.workload} workload{remark}")
        elif result.workload == "real" and variant.skip_real:
            figures.append("can't run the real workload")
    return ", ".join(figures)


def myths_and_traps(build: Builder) -> str:
    """List the advice that doesn't work, each piece with its measured outcome."""
    case = build.case

    def outcome(myth: VariantInfo, measured: Measured) -> str:
        result = next((result for result in measured.workloads if work(result, myth.name)), None)
        if result is None:
            return ""
        if result.is_wrong(myth.name):
            return "wrong answer"
        if case.calls:  # The fault is one costly graph, so a count of traces says nothing.
            return _speed_ups(build, myth, measured)
        own, bad = work(result, myth.name), work(result, case.first_bad.name)
        against = "the same as the bad code" if own == bad else f"where the bad code makes {bad}"
        found = speed_up(case, build.story, result, myth)
        gain = ratio(found.factor if found and not _doubt(found) else 1)
        saving = f", though it is {gain} as fast" if gain != ratio(1) else ""
        return f"{own} on the {result.workload} workload, {against}{saving}"

    return "\n".join(
        f"- {_name(build, myth)}<br>{_figures(build, partial(outcome, myth))}{plain(myth.summary)}"
        for myth in case.variants
        if myth.role in ("myth", "trap")
    )


def losses(build: Builder) -> str:
    """Say where the recommended fix was measured to be slower than the bad variant or a baseline."""
    case = build.case
    rivals = [case.first_bad, *(variant for variant in case.variants if variant.role == "baseline")]

    def describe(measured: Measured) -> str:
        lost = []
        for result in measured.workloads:
            for rival in rivals:
                lead = compare_times(result, rival.name, case.recommended.name, Metric.COLD)
                is_clear = lead and lead.factor > CLEARLY_SLOWER and not _doubt(lead)
                if is_clear and not result.is_wrong(rival.name):
                    lost.append(f"than `{rival.name}` on the {result.workload} workload")
        return f"The recommended fix is slower {', and '.join(lost)}." if lost else ""

    return "<br>".join(_labelled(build, describe))


def reproduce(build: Builder) -> str:
    """Show the command that measures the case, and link to its notebook."""
    case = build.case
    command = f"tf-retracing run {case.name}{' --workload real' if case.real else ''}"
    notebook = build.relative(f"notebooks/{case.name}.ipynb")
    return (
        f"With the package [installed]({build.relative('explain.md')}):\n\n{fenced(command, 'sh')}\n\n"
        f"Or open [the notebook]({notebook}), which holds every variant and can be downloaded."
    )
