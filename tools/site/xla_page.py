"""The table of what one XLA compile takes under each flag."""

from statistics import median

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
    table = [[f"`{flag}`" if flag else "None", *cells] for flag, cells in rows.items()]
    method = (
        f"The time of {found['compiles']} compiles, divided by that on {short_version(base['tensorflow'])} "
        f"({seconds(median(base['seconds']))} each), with 95% intervals. {found['rounds']} samples, "
        f"taken together on one core by `make xla-flags`. {found['cpu']}."
    )
    headings = ["`XLA_FLAGS`", *map(short_version, versions)]
    return f"{markdown([headings, *table], left=1)}\n\n{method}\n{{ .provenance }}"
