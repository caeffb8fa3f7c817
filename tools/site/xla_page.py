"""The table of what one XLA compile takes under each flag."""

from statistics import median
from string import ascii_uppercase

from tf_retracing.bench.text import markdown, ratio_within, seconds, short_version
from tools.figures import read_figures
from tools.paths import XLA_FLAGS
from tools.site.builder import Builder
from tools.upgrades import paired_change


def xla_flags(build: Builder) -> str:
    if not (found := read_figures(XLA_FLAGS)):
        return "Not measured."
    base, *runs = found["runs"]
    versions = list(dict.fromkeys(run["tensorflow"] for run in runs))
    rows: dict[str, list[str]] = {}
    for run in runs:
        interval = paired_change(base["seconds"], run["seconds"]).interval if run["seconds"] else None
        rows.setdefault(run["flag"], []).append(ratio_within(interval) if interval else "fails")
    # A flag is too long for a column, so each gets a letter.
    letters = dict(zip(filter(None, rows), ascii_uppercase, strict=False))
    table = [[letters.get(flag, "None"), *cells] for flag, cells in rows.items()]
    key = "\n".join(f"- {letter}: `XLA_FLAGS={flag}`" for flag, letter in letters.items())
    method = (
        f"The time of {found['compiles']} compiles, divided by that on {short_version(base['tensorflow'])} "
        f"({seconds(median(base['seconds']))} each), with 95% intervals. {found['rounds']} samples, "
        f"taken together on one core by `make xla-flags`. {found['cpu']}."
    )
    headings = ["Flag", *map(short_version, versions)]
    return f"{key}\n\n{markdown([headings, *table], left=1)}\n\n{method}\n{{ .provenance }}"
