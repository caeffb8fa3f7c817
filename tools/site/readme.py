"""Writes the README's headline figures from the reference results, and its example from a run."""

import re
from pathlib import Path

from tf_retracing.bench.text import markdown
from tf_retracing.files import write_atomically
from tools.paths import DOCS, REFERENCE_RESULTS
from tools.site.guide_pages import GAIN_HEADINGS, gains, gains_provenance
from tools.site.running import run_command
from tools.sources import Source
from tools.stories import load_stories

README = Path("README.md")
SECTION = re.compile(r"(?<=<!-- make readme -->\n).*(?=<!-- end -->)", re.DOTALL)
EXAMPLE = re.compile(r"(?<=<!-- make readme: fix -->\n```console\n\$ )(.*?)\n.*?(?=```)", re.DOTALL)


def generated() -> str:
    """What the README should hold."""
    section = "Not measured yet.\n"
    if found := gains(Source.load("Reference", REFERENCE_RESULTS), load_stories()):
        rows = [[f"[{gain.title}]({DOCS}/cases/{gain.case.name}/)", *gain.figures] for gain in found]
        section = f"{markdown([GAIN_HEADINGS, *rows], left=1)}\n\n{gains_provenance(found).splitlines()[0]}\n"
    return SECTION.sub(lambda _: section, README.read_text(encoding="utf-8"))


def with_example_run(text: str) -> str:
    return EXAMPLE.sub(lambda found: f"{found[1]}\n{run_command(found[1], DOCS / 'examples')}\n", text)


if __name__ == "__main__":
    write_atomically(README, with_example_run(generated()))
