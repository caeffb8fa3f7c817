"""Writes the generated parts of the page that compares TensorFlow versions."""

import math
from itertools import pairwise

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.compare.change import Change
from tf_retracing.bench.text import markdown, short_version, significant
from tf_retracing.versions import minor_version
from tools.site import version_charts
from tools.site.builder import Builder
from tools.site.changes import percent_change
from tools.sources import Source, instructions_provenance
from tools.upgrades import SameWork, exact_change, hit_cost, instructions_change, trace_cost

COMMAND = "make bench TF=all TIMED=none"
FULL_TINT = 2  # A change by this factor gets the strongest colour.


def same_work_in(build: Builder, source: Source) -> SameWork:
    """Return a source's variants that trace and compile equally often on every version."""
    return SameWork({case: source.with_instructions(case) for case in build.cases})


def phases_over_releases(build: Builder) -> str:
    """Chart each phase's instructions against the version, and tabulate the large steps."""

    def render(source: Source) -> str | None:
        work = same_work_in(build, source)
        if len(work.versions) < 2 or not work.variants:
            return None
        rows = [
            [
                _step(step.old, step.new),
                step.phase.label,
                percent_change(step.factor),
                build.link(step.case),
            ]
            for step in work.large_steps()
        ]
        table = markdown([["Versions", "Phase", "Change", "Largest part in"], *rows], left=4)
        first, last = short_version(work.versions[0]), short_version(work.versions[-1])
        alt = f"The instructions of each phase, on TensorFlow {first} to {last}."
        return "\n\n".join(
            [
                build.chart(version_charts.phases(work), alt),
                table if rows else "No phase took a large step.",
                f"The sum over {len(work.variants)} variants. {instructions_provenance(work.columns)}",
            ]
        )

    return build.for_each_source(render, COMMAND)


def heat_map(build: Builder, role: str) -> str:
    """Tabulate how each release changed the instructions of every "bad" variant or recommended "fix"."""

    def render(source: Source) -> str | None:
        steps = list(pairwise(same_work_in(build, source).versions))
        rows = []
        for case in build.cases:
            variant = case.first_bad if role == "bad" else case.recommended
            found = {result.tensorflow: result for result in source.with_instructions(case)}
            changes = [
                instructions_change(found[old], found[new], variant.name)
                if {old, new} <= set(found)
                else None
                for old, new in steps
            ]
            if any(changes):
                rows.append([build.link(case), *map(_tinted, changes)])
        headings = ["Case", *(short_version(new) for _, new in steps)]
        return markdown([headings, *rows], left=1) if rows else None

    return build.for_each_source(render, COMMAND)


def _tinted(change: Change | None) -> str:
    if change is None:
        return "–"
    text = percent_change(change.factor)
    if change.verdict == "unchanged":
        return f'<span class="noise">{text}</span>'
    strength = min(abs(math.log(change.factor, FULL_TINT)), 1)
    kind = "slower" if change.factor > 1 else "faster"
    return f'<span class="{kind}" style="--tint:{strength:.2f}">{text}</span>'


def unit_cost(build: Builder, case_name: str, kind: str) -> str:
    """Chart the instructions of one "cache hit", or of the "trace" that the bad variant repeats."""
    case, cost_of = find_case(case_name), hit_cost if kind == "cache hit" else trace_cost

    def render(source: Source) -> str | None:
        found = [
            (result, cost) for result in source.with_instructions(case) if (cost := cost_of(case, result))
        ]
        if len(found) < 2:
            return None
        results, costs = [result for result, _ in found], [cost for _, cost in found]
        on = [
            f"{significant(cost / 1e6)} million instructions on {short_version(result.tensorflow)}"
            for result, cost in found
        ]
        figure = version_charts.unit_costs(results, costs, f"One {kind}")
        chart = build.chart(figure, f"One {kind} takes {', '.join(on)}.")
        return f"One {kind} takes **{on[-1]}**.\n\n{chart}"

    return build.for_each_source(render, f"{COMMAND} CASES={case.name}")


def behaviour_changes(build: Builder) -> str:
    """Tabulate the counts and outputs that differ from one measured version to the next."""

    def render(source: Source) -> str | None:
        steps = sorted(source.steps(build.cases), key=lambda step: minor_version(step[2].tensorflow))
        if not steps:
            return None
        rows = []
        for case, old, new in steps:
            variants: dict[str, list[str]] = {}
            for variant in case.variants:
                if change := exact_change(old, new, variant.name):
                    variants.setdefault(change, []).append(f"`{variant.name}`")
            for change, names in variants.items():
                rows.append(
                    [_step(old.tensorflow, new.tensorflow), f"{build.link(case)}: {', '.join(names)}", change]
                )
        return markdown([["Versions", "Where", "What changed"], *rows], left=3) if rows else "None."

    return build.for_each_source(render, COMMAND)


def _step(old: str, new: str) -> str:
    return f"{short_version(old)}&nbsp;→&nbsp;{short_version(new)}"
