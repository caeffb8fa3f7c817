"""The generated sentences of a case's page."""

from collections.abc import Callable
from functools import partial

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import figure, seconds, short_version, speed_up_text
from tf_retracing.explain.render import work_done
from tf_retracing.recording.phases import BUILDING
from tools.site.bar_charts import cold_times
from tools.site.builder import Builder, fenced, plain
from tools.sources import Measured, Source, provenance
from tools.stories import Story

CLEARLY_SLOWER = 1.1


def badge(variant: VariantInfo) -> str:
    return f'<span class="role role-{variant.role}">{"recommended" if variant.best else variant.role}</span>'


def gain(build: Builder) -> str:
    """What the recommended fix gains over the whole job, in a sentence and a chart."""
    case = build.case

    def render(source: Source) -> str | None:
        shown = [each for each in source.shown(case, build.story) if each.small.recommended_speed_up(case)]
        if not shown:
            return None
        charted = shown[0].workloads[0]
        sentences = [_gain_sentences(case, build.story, measured) for measured in shown]
        alt = f"Cold time of each variant on the {charted.workload} workload. {_comparison(case, charted)}"
        chart = build.chart(cold_times(case, charted), alt.replace("*", "").replace("`", ""))
        return "\n\n".join([sentences[0], chart, provenance([charted]), *sentences[1:]])

    return build.for_each_source(render, f"make CASES={case.name}")


def _gain_sentences(case: CaseInfo, story: Story, measured: Measured) -> str:
    small, real = measured.small, measured.real
    version = f"**Keras {small.runtime['keras'][0]}** (TensorFlow {short_version(small.tensorflow)}). "
    parts = [version.rstrip()] if story.keras_2 else []
    on_small = f"On the small workload, {small.size} {case.unit}"
    if real and case.real and real.recommended_speed_up(case):
        parts += [f"The real workload is {plain(case.real.summary)}: {real.size} {case.real.unit}."]
        parts += [_comparison(case, real), _source_of_gain(case, real)]
        parts += [f"{on_small}, the speed-up is {speed_up_text(case, small, case.recommended.name)}."]
    else:
        parts += [f"{on_small}:", _comparison(case, small), _source_of_gain(case, small)]
    return " ".join(filter(None, parts))


def _comparison(case: CaseInfo, result: CaseResult) -> str:
    fix, bad = (_cost(result, variant) for variant in (case.recommended, case.first_bad))
    speed_up, _, bounds = speed_up_text(case, result, case.recommended.name).partition(" ")
    claim = f"**{speed_up} as fast** {bounds}".rstrip()
    return f"`{case.recommended.name}`, the fix above, takes {fix} instead of {bad}: {claim}."


def _cost(result: CaseResult, variant: VariantInfo) -> str:
    time, work = seconds(result.cell(variant.name, Metric.COLD).value or 0), _work(result, variant)
    return f"{time} ({work})" if work else time


def _source_of_gain(case: CaseInfo, result: CaseResult) -> str:
    """Say whether there is a gain, and how much of each side's time goes on building graphs."""
    interval = result.speed_up_interval(case, case.recommended.name)
    if (result.recommended_speed_up(case) or 0) <= 1:
        return "That is no gain."
    if interval and interval.low <= 1:
        return "That may be noise."
    if result.never_traces(case.first_bad.name):
        return "The bad variant doesn't trace here, so none of that comes from retracing."
    splits = [result.cell(variant.name, Metric.COLD).phases for variant in (case.first_bad, case.recommended)]
    if not all(splits):
        return ""
    bad, fix = (sum(split[phase] for phase in BUILDING) for split in splits)
    change = f"{seconds(bad)} before the fix, and {seconds(fix) if fix else 'no time'} after it"
    return f"[Building graphs](../method.md#phases) takes {change}."


def _work(result: CaseResult, variant: VariantInfo) -> str:
    traces, compiles = (result.cell(variant.name, m).value for m in (Metric.TRACES, Metric.XLA_COMPILES))
    return "" if traces is None else work_done(int(traces), int(compiles or 0))


def _labelled(build: Builder, describe: Callable[[Source], str]) -> list[str]:
    """What each source shows. Running text has no tabs, so it says whose figures they are."""
    measured = [source for source in build.sources if source.headline(build.case, build.story)]
    is_labelled = measured != build.sources[:1]
    texts = {source.label: describe(source) for source in measured}
    return [f"{label}: {text}" if is_labelled else text for label, text in texts.items() if text]


def _by_source(build: Builder, describe: Callable[[list[CaseResult]], str]) -> list[str]:
    return _labelled(build, lambda source: describe(source.shown(build.case, build.story)[0].workloads))


def _figures(build: Builder, describe: Callable[[list[CaseResult]], str]) -> str:
    return f'<span class="figures">{" · ".join(_by_source(build, describe))}</span>'


def _name(build: Builder, variant: VariantInfo) -> str:
    """It leads to the variant's code, and is the place that links to the variant lead to."""
    code = f"../../notebooks/{build.case.name}/#{variant.name}"
    return f'<a id="{variant.name}" href="{code}"><code>{variant.name}</code></a> {badge(variant)}'


def variant(build: Builder, name: str) -> str:
    """The start of a list item about a fix or a baseline: its name and its speed-ups."""
    info = build.case.variant(name)
    return f"{_name(build, info)} {_figures(build, partial(_speed_ups, build.case, info))}<br>"


def _speed_ups(case: CaseInfo, variant: VariantInfo, workloads: list[CaseResult]) -> str:
    figures = []
    for result in workloads:
        if speed_up := speed_up_text(case, result, variant.name):
            figures.append(f"{result.workload} {speed_up}")
        elif result.workload == "real" and variant.skip_real:
            figures.append("can't run the real model")
    return ", ".join(figures)


def cure(build: Builder, name: str, leak: str) -> str:
    """The start of a list item about the fix for one bad variant: what each leaves at the largest size."""
    case = build.case

    def outcome(source: Source) -> str:
        result = source.shown(case, build.story)[0].sizes[-1]
        cured, leaking = (_leavings(result, case.variant(each)) for each in (name, leak))
        where = f"{result.size} {case.unit} on TensorFlow {short_version(result.tensorflow)}"
        return f"{cured} after {where}, against {leaking}" if cured and leaking else ""

    figures = " · ".join(_labelled(build, outcome))
    return f'{_name(build, case.variant(name))} for `{leak}` <span class="figures">{figures}</span><br>'


def _leavings(result: CaseResult, variant: VariantInfo) -> str:
    work, memory = _work(result, variant), result.cell(variant.name, Metric.MEMORY).value
    return f"{figure(Metric.MEMORY, memory)} ({work})" if work and memory is not None else work


def myths_and_traps(build: Builder) -> str:
    case = build.case

    def outcome(myth: VariantInfo, workloads: list[CaseResult]) -> str:
        result = next((each for each in workloads if _work(each, myth)), None)
        if result is None:
            return ""
        if result.is_wrong(myth.name):
            return "wrong answer"
        if case.calls:  # The fault is one costly graph, so a count of traces says nothing.
            return _speed_ups(case, myth, workloads)
        return f"{_work(result, myth)}, against the bad variant's {_work(result, case.first_bad)}"

    return "\n".join(
        f"- {_name(build, each)} {_figures(build, partial(outcome, each))}<br>{plain(each.summary)}"
        for each in case.variants
        if each.role in ("myth", "trap")
    )


def losses(build: Builder) -> str:
    """Where the measurements show the recommended fix slower than the bad variant or a baseline."""
    case = build.case
    rivals = [case.first_bad, *(each for each in case.variants if each.role == "baseline")]

    def describe(workloads: list[CaseResult]) -> str:
        found = []
        for result in workloads:
            for rival in (rival for rival in rivals if not result.is_wrong(rival.name)):
                fix, other = (result.cell(each.name, Metric.COLD).value for each in (case.recommended, rival))
                if fix and other and fix > CLEARLY_SLOWER * other:
                    times = f"{figure(Metric.COLD, fix)} against {figure(Metric.COLD, other)}"
                    found.append(f"to `{rival.name}` on the {result.workload} workload ({times})")
        return f"The recommended fix loses {', and '.join(found)}." if found else ""

    return " ".join(_by_source(build, describe))


def reproduce(build: Builder) -> str:
    case = build.case
    command = f"tf-retracing run {case.name}{' --workload real' if case.real else ''}"
    notebook = build.relative(f"notebooks/{case.name}.ipynb")
    return (
        f"With the package [installed]({build.relative('explain.md')}):\n\n{fenced(command, 'sh')}\n\n"
        f"Or open [the notebook]({notebook}), which holds every variant and can be downloaded."
    )
