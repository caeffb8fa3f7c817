"""Shows how each of XLA's flags changes the time of a compile."""

from string import ascii_uppercase

from tf_retracing.bench.results import paired_change
from tf_retracing.bench.text import markdown, short_version
from tools.figures import read_figures
from tools.paths import XLA_FLAGS
from tools.site.builder import Builder
from tools.site.changes import change_within


def xla_flags(build: Builder) -> str:
    """Tabulate the change that each flag makes, against the same version with no flag."""
    if not (found := read_figures(XLA_FLAGS)):
        return "Not measured."
    without_flag = {run["tensorflow"]: run["seconds"] for run in found["runs"] if not run["flag"]}
    rows: dict[str, dict[str, str]] = {}
    for run in found["runs"]:
        if run["flag"]:
            version, times = run["tensorflow"], run["seconds"]
            change = change_within(paired_change(without_flag[version], times)) if times else "fails"
            rows.setdefault(version, {})[run["flag"]] = change
    # A flag is too long for a heading, so each gets a letter.
    letters = dict(zip(next(iter(rows.values())), ascii_uppercase, strict=False))
    key = "\n".join(f"- Flag {letter}: `XLA_FLAGS={flag}`" for flag, letter in letters.items())
    headings = ["TensorFlow", *(f"Change with flag {letter}" for letter in letters.values())]
    table = [[short_version(version), *changes.values()] for version, changes in rows.items()]
    method = (
        f"The change in the time of {found['compiles']} compiles, against the same version with no flag. "
        f"From {found['rounds']} samples, taken together on one core by `make xla-flags`. {found['cpu']}."
    )
    return f"{key}\n\n{markdown([headings, *table], left=1)}\n\n{method}\n{{ .provenance }}"
