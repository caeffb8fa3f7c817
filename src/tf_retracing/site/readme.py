"""Writes the README's headline figures and its plot from the reference results."""

import re
from pathlib import Path

from tf_retracing.files import write_atomically
from tf_retracing.plots.bars import bad_against_best
from tf_retracing.plots.style import as_svg
from tf_retracing.results import REFERENCE_RESULTS
from tf_retracing.site.sources import Source, provenance
from tf_retracing.tables import figure, markdown, ratio

README = Path("README.md")
PLOT = Path("docs/assets/headline.svg")
SECTION = re.compile(r"(?<=<!-- make readme -->\n).*(?=<!-- end -->)", re.DOTALL)
HEADLINES = 4


def generated() -> dict[Path, str]:
    """What the README and its plot should hold."""
    rows = Source.load("Reference", REFERENCE_RESULTS).largest()
    rows.sort(key=lambda row: -(row[1].best_speed_up(row[0]) or 0))
    if not rows:
        return {README: SECTION.sub("Not measured yet.\n", README.read_text(encoding="utf-8"))}
    grid = [["Case", "Size", "Bad variant", "Best fix", "Speed-up"]]
    for case, table in rows[:HEADLINES]:
        metric = case.headline_metric
        times = [
            figure(metric, table.cell(v.name, metric).value or 0) for v in (case.first_bad, case.best_fix)
        ]
        gain = f"{ratio(table.best_speed_up(case))} {case.headline}"
        grid.append([f"[{case.name}](cases/{case.name}.py)", f"{table.size} {case.unit}", *times, gain])
    method = provenance([table for _, table in rows]).splitlines()[0]
    image = f"![Each case's bad variant against its best fix]({PLOT.as_posix()})"
    section = f"{markdown(grid, left=2)}\n\n{image}\n\n{method}\n"
    return {
        README: SECTION.sub(lambda _: section, README.read_text(encoding="utf-8")),
        PLOT: as_svg(bad_against_best(rows), transparent=False),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        write_atomically(path, text)
