"""Writes the README's chart and table from the reference results, and its example from a real run."""

import re
from pathlib import Path

from tf_retracing.bench.text import markdown
from tf_retracing.files import write_atomically
from tools.paths import DOCS, REFERENCE_RESULTS
from tools.site.bar_charts import wide_speed_ups
from tools.site.chart_style import as_svg
from tools.site.guide_pages import GAIN_HEADINGS, Gain, gains, gains_provenance
from tools.site.running import run_command
from tools.sources import Source
from tools.stories import load_stories

README = Path("README.md")
CHART = DOCS / "assets" / "speed-ups.svg"
SECTION = re.compile(r"(?<=<!-- make readme -->\n).*(?=<!-- end -->)", re.DOTALL)
EXAMPLE = re.compile(r"(?<=<!-- make readme: fix -->\n```console\n\$ )(.*?)\n.*?(?=```)", re.DOTALL)


def _reference_gains() -> list[Gain]:
    return gains(Source.load("Reference", REFERENCE_RESULTS), load_stories())


def chart() -> str:
    """Return the README's chart as SVG. Its white background keeps it readable in a dark theme."""
    return as_svg(wide_speed_ups([gain.bar for gain in _reference_gains()]), transparent=False)


def generated() -> str:
    """Return the README with its table brought up to date."""
    section = "Not measured yet.\n"
    if found := _reference_gains():
        rows = [[f"[{gain.title}]({DOCS}/cases/{gain.case.name}/)", *gain.figures] for gain in found]
        section = f"{markdown([GAIN_HEADINGS, *rows], left=1)}\n\n{gains_provenance(found).splitlines()[0]}\n"
    return SECTION.sub(lambda _: section, README.read_text(encoding="utf-8"))


def with_example_run(text: str) -> str:
    """Run the README's example command, and put its output below it."""
    return EXAMPLE.sub(lambda found: f"{found[1]}\n{run_command(found[1], DOCS / 'examples')}\n", text)


if __name__ == "__main__":
    write_atomically(README, with_example_run(generated()))
    if _reference_gains():
        write_atomically(CHART, chart())
