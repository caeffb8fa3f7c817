"""Shows after how many calls a costly graph repays the time spent building it."""

import math

from tf_retracing.bench.compare.intervals import Interval
from tf_retracing.bench.results import CaseResult
from tf_retracing.bench.text import markdown, seconds
from tools.break_even import Trade, trades
from tools.site.builder import Builder
from tools.site.line_charts import against_calls
from tools.sources import Source, provenance

HEADINGS = [
    "Variant",
    "Calls until the bad code catches up",
    "Time saved at the start",
    "Time added to each call",
]


def break_even(build: Builder) -> str:
    """Return a sentence, a chart and a table for each workload."""
    case = build.case

    def render(source: Source) -> str | None:
        measured = source.headline(case, build.story)
        results = [result for result in measured.workloads if _trades(build, result)] if measured else []
        if not results:
            return None
        note = "[How these figures are worked out](../method.md#when-a-choice-flips)."
        return "\n\n".join(
            [*(_workload(build, result) for result in results), f"{note} {provenance(results)}"]
        )

    return build.for_each_source(render, f"make bench WORKLOAD=both CASES={case.name}")


def _trades(build: Builder, result: CaseResult) -> dict[str, Trade]:
    """Return the trades against the first bad variant, less those of fixes that cure another one."""
    found = trades(build.case, result)
    return {name: trade for name, trade in found.items() if name not in build.story.cures}


def _workload(build: Builder, result: CaseResult) -> str:
    case, found = build.case, _trades(build, result)
    bad = next(iter(found.values()))
    sentences = [
        f"**{result.workload.capitalize()} workload.** The bad code, `{case.first_bad.name}`, "
        f"takes {seconds(bad.bad_start)} to start, and then {seconds(bad.bad_call)} a call."
    ]
    flips = {name: trade.flip for name, trade in found.items() if trade.flip}
    passed = [
        f"`{name}` after about **{_calls(flip.estimate)} calls**"
        for name, flip in flips.items()
        if math.isfinite(flip.estimate)
    ]
    listed = " and ".join(filter(None, [", ".join(passed[:-1]), *passed[-1:]]))
    sentences.append(f"It catches up with {listed}." if passed else "The samples don't show it catching up.")
    text = " ".join(sentences)
    alt = f"Speed-up against the number of calls. {text.replace('*', '').replace('`', '')}"
    rows = [[f"`{name}`", *_cells(trade)] for name, trade in found.items()]
    chart = [build.chart(against_calls(case, found), alt)] if flips else []
    return "\n\n".join([text, *chart, markdown([HEADINGS, *rows], left=1)])


def _cells(trade: Trade) -> list[str]:
    flip = trade.flip
    if flip is None:
        when = "–"
    elif math.isinf(flip.low):
        when = "never"
    elif math.isinf(flip.estimate):
        when = f"not before {_calls(flip.low)}"
    else:
        when = f"{_calls(flip.estimate)} ({_calls(flip.low)} to {_calls(flip.high)})"
    return [when, _shown(trade.saving), _shown(trade.cost)]


def _shown(difference: Interval) -> str:
    if difference.holds(0):
        return "within the noise"
    return ("\N{MINUS SIGN}" if difference.estimate < 0 else "") + seconds(abs(difference.estimate))


def _calls(count: float) -> str:
    """Format a number of calls with two digits, and as at least one call."""
    return f"{max(float(f'{count:.2g}'), 1):,.0f}"
