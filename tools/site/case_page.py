"""The generated sentences of a case's page."""

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import figure, ratio, seconds, short_version
from tf_retracing.explain.render import work_done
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
        parts += [_comparison(case, real), source_of_gain(case, story, real)]
        parts += [f"{on_small}, the speed-up is {ratio(small.recommended_speed_up(case))}."]
    else:
        parts += [f"{on_small}:", _comparison(case, small), source_of_gain(case, story, small)]
    return " ".join(parts)


def _comparison(case: CaseInfo, result: CaseResult) -> str:
    fix, bad = (_cost(result, variant) for variant in (case.recommended, case.first_bad))
    speed_up = ratio(result.recommended_speed_up(case))
    return f"`{case.recommended.name}`, the fix above, takes {fix} instead of {bad}: **{speed_up} as fast**."


def _cost(result: CaseResult, variant: VariantInfo) -> str:
    time, work = seconds(result.cell(variant.name, Metric.COLD).value or 0), _work(result, variant)
    return f"{time} ({work})" if work else time


def share_from_not_retracing(case: CaseInfo, story: Story, result: CaseResult) -> float | None:
    """The speed-up that is left when the fix's other changes are taken out."""
    if result.never_traces(case.first_bad.name):
        return 1
    return result.speed_up(case, story.without_retracing or case.recommended.name)


def source_of_gain(case: CaseInfo, story: Story, result: CaseResult) -> str:
    if result.never_traces(case.first_bad.name):
        return "The bad variant doesn't trace here, so none of that comes from retracing."
    alone, whole = share_from_not_retracing(case, story, result), result.recommended_speed_up(case)
    if not (story.without_retracing and alone and whole):
        return "Only the retracing differs, so all of that comes from it."
    return (
        f"Not retracing, as in `{story.without_retracing}`, gives {ratio(alone)}. "
        f"The remaining {ratio(whole / alone)} is {story.rest_of_gain}."
    )


def _work(result: CaseResult, variant: VariantInfo) -> str:
    traces, compiles = (result.cell(variant.name, m).value for m in (Metric.TRACES, Metric.XLA_COMPILES))
    return "" if traces is None else work_done(int(traces), int(compiles or 0))


def _headline(build: Builder) -> list[CaseResult]:
    """Both workloads, from the first source that has the case."""
    found = (source.headline(build.case, build.story) for source in build.sources)
    return next((measured.workloads for measured in found if measured), [])


def _name(build: Builder, variant: VariantInfo) -> str:
    """It leads to the variant's code, and is the place that links to the variant lead to."""
    code = f"../../notebooks/{build.case.name}/#{variant.name}"
    return f'<a id="{variant.name}" href="{code}"><code>{variant.name}</code></a> {badge(variant)}'


def variant(build: Builder, name: str) -> str:
    """The start of a list item about a fix or a baseline: its name and its speed-ups."""
    case, info = build.case, build.case.variant(name)
    figures = []
    for result in _headline(build):
        if speed_up := result.speed_up(case, name):
            figures.append(f"{ratio(speed_up)} {result.workload}")
        elif result.workload == "real" and info.skip_real:
            figures.append("can't run the real model")
    return f'{_name(build, info)} <span class="figures">{", ".join(figures)}</span><br>'


def myths_and_traps(build: Builder) -> str:
    case = build.case
    items = []
    for each in (each for each in case.variants if each.role in ("myth", "trap")):
        outcome = ""
        if result := next((r for r in _headline(build) if _work(r, each)), None):
            work = f"{_work(result, each)}, against the bad variant's {_work(result, case.first_bad)}"
            outcome = "wrong answer" if result.is_wrong(each.name) else work
        items.append(
            f'- {_name(build, each)} <span class="figures">{outcome}</span><br>{plain(each.summary)}'
        )
    return "\n".join(items)


def losses(build: Builder) -> str:
    """Where the measurements show the recommended fix slower than the bad variant or a baseline."""
    case = build.case
    rivals = [case.first_bad, *(each for each in case.variants if each.role == "baseline")]
    found = []
    for result in _headline(build):
        for rival in (rival for rival in rivals if not result.is_wrong(rival.name)):
            fix, other = (result.cell(each.name, Metric.COLD).value for each in (case.recommended, rival))
            if fix and other and fix > CLEARLY_SLOWER * other:
                times = f"{figure(Metric.COLD, fix)} against {figure(Metric.COLD, other)}"
                found.append(f"to `{rival.name}` on the {result.workload} workload ({times})")
    return f"The recommended fix loses {', and '.join(found)}." if found else ""


def reproduce(build: Builder) -> str:
    case = build.case
    command = f"tf-retracing run {case.name}{' --workload real' if case.real else ''}"
    notebook = build.relative(f"notebooks/{case.name}.ipynb")
    return (
        f"With the package [installed]({build.relative('explain.md')}):\n\n{fenced(command, 'sh')}\n\n"
        f"Or open [the notebook]({notebook}), which holds every variant and can be downloaded."
    )
