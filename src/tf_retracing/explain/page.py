"""Renders a report as one self-contained HTML page."""

import bisect
import html
from collections.abc import Sequence

from tf_retracing.explain.render import printable
from tf_retracing.explain.report import Report
from tf_retracing.recording import Saved

_POINTS = 400
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem }
h2 { font-size: 1.15rem }
th { padding-right: 1rem; vertical-align: top; white-space: nowrap }
code { font-size: .9em }
section { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: 1.5rem }
figure { margin: 0 }
figcaption { font-weight: bold }
svg { display: block; width: 100%; height: 9rem; overflow: visible }
svg { border: solid #888; border-width: 0 0 1px 1px }
polyline { fill: none; stroke: #d9622b; stroke-width: 2; vector-effect: non-scaling-stroke }
small { display: flex; justify-content: space-between }
@media (max-width: 36rem) {
  .phases tr { display: grid; grid-template-columns: 1fr auto 3.5em }
  .phases td:last-child { grid-column: 1 / -1 }
}
"""


def as_page(report: Report, saved: Saved) -> str:
    """Return the report as HTML, with charts of builds and memory over time."""
    title = html.escape(printable(", ".join(dict.fromkeys(run.program for run in saved.runs))))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>tf-retracing: {title}</title><style>{_STYLE}</style><main>"
        f"<h1>Where the time went in {title}</h1>"
        f"{report._repr_html_()}<h2>Over time</h2><section>{_charts(saved, report.seconds)}</section>"
        "<p>In a healthy program, both lines level off.</p></main></html>\n"
    )


def _charts(saved: Saved, seconds: float) -> str:
    start = min((run.started for run in saved.runs), default=0.0)
    times = [start + seconds * step / _POINTS for step in range(_POINTS + 1)]
    builds = [build for process in saved.processes for build in process.builds]
    starts = sorted(build.started for build in builds for _ in range(build.xla_compiles or 1))
    built = [bisect.bisect(starts, time) for time in times]
    memory = [sum(_latest(run.memory, time) for run in saved.runs) / 1e6 for time in times]
    work = "Traces and XLA compilations" if any(build.xla_compiles for build in builds) else "Traces"
    work_chart = _chart(f"{work} so far", built, "", seconds)
    return work_chart + _chart("Memory of all processes", memory, " MB", seconds)


def _latest(samples: Sequence[tuple[float, int]], time: float) -> int:
    position = bisect.bisect(samples, (time, 0))
    return samples[position - 1][1] if position else 0


def _chart(caption: str, values: Sequence[float], unit: str, seconds: float) -> str:
    top = max(values)
    points = " ".join(f"{step},{100 - 100 * value / (top or 1):.1f}" for step, value in enumerate(values))
    return (
        f"<figure><figcaption>{caption}</figcaption><small>{top:,.0f}{unit}</small>"
        f'<svg viewBox="0 0 {_POINTS} 100" preserveAspectRatio="none" role="img" '
        f'aria-label="{caption}, up to {top:,.0f}{unit}"><polyline points="{points}"/></svg>'
        f"<small><span>0</span><span>{seconds:,.1f} s</span></small></figure>"
    )
