"""Shows how well counts of instructions repeat, how often they are right, and how they compare with time."""

import statistics
from typing import Any

from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import paired_change
from tf_retracing.bench.text import describe, markdown, percent, short_version
from tools.figures import read_figures
from tools.paths import INSTRUCTION_CHECK, INSTRUCTION_NOISE, VERSION_TIMES
from tools.site.builder import Builder
from tools.site.changes import change_within, percent_change
from tools.site.pairs_page import edit_cells
from tools.upgrades import instructions_change

WIDE_SPREAD = 0.005


def instruction_noise(build: Builder) -> str:
    """Say how far the counts of the same code differed."""
    if not (found := read_figures(INSTRUCTION_NOISE)):
        return "How well the counts repeat is not measured. Run `make instruction-noise`."
    sentences = [f"Each of {len(found[Metric.INSTRUCTIONS])} variants was counted {found['rounds']} times."]
    for metric, which in (
        (Metric.INSTRUCTIONS, "the cold pass"),
        (Metric.STEADY_INSTRUCTIONS, "later passes"),
    ):
        spreads = {name: max(counts) / min(counts) - 1 for name, counts in found[metric].items()}
        widest = max(spreads, key=spreads.__getitem__)
        over = sum(spread > WIDE_SPREAD for spread in spreads.values())
        beyond = f", and by more than {percent(WIDE_SPREAD)} in {over} of the variants" if over else ""
        sentences.append(
            f"The counts of {which} differed by at most {spreads[widest]:.2%} (`{widest}`){beyond}."
        )
    return f"{' '.join(sentences)}\n\n{_small_print('instruction-noise', found)}"


def instruction_verdicts(build: Builder) -> str:
    """Tabulate the verdicts that instructions give on edits whose effect is known."""
    if not (found := read_figures(INSTRUCTION_CHECK)):
        return "Not measured. Run `make instruction-check`."
    rows = [["Edit", "Threshold", "Verdicts", "Cold ratio found"]]
    for edit in found["edits"]:
        rows.append([*edit_cells(edit), f"{edit['cold_ratio']:.4f}"])
    return f"{markdown(rows, left=3)}\n\n{_small_print('instruction-check', found)}"


def instructions_beside_time(build: Builder) -> str:
    """Tabulate each case's change between two versions, in the reference's instructions and in time."""
    if not (found := read_figures(VERSION_TIMES)):
        return "Not measured. Run `make version-times`."
    versions = [runtime["tensorflow"] for runtime in found["runtimes"]]
    rows = [["Case", "Change in instructions", "Change in time"]]
    gaps = []
    for case in build.cases:
        timed = found["cases"].get(case.name, {})
        counted = [
            result for result in build.sources[0].with_instructions(case) if result.tensorflow in versions
        ]
        if timed.get("fingerprint") != case.fingerprint or len(counted) < 2:
            continue
        if change := instructions_change(counted[0], counted[1], case.first_bad.name):
            time = paired_change(*timed["seconds"])
            rows.append([build.link(case), percent_change(change.factor), change_within(time)])
            gaps.append(max(time.estimate / change.factor, change.factor / time.estimate) - 1)
    if not gaps:
        return "Not measured with the present code. Run `make version-times`."
    agreement = (
        f"The ratio of times and the ratio of instructions differ by {statistics.median(gaps):.0%} "
        f"in the median case, and by {max(gaps):.0%} at most."
    )
    old, new = (
        f"{short_version(runtime['tensorflow'])} (oneDNN {runtime['onednn']})"
        for runtime in found["runtimes"]
    )
    method = (
        f"The cold pass of each case's first bad variant, from TensorFlow {old} to {new}. Times are from "
        f"{found['rounds']} pairs by `make version-times`, with 95% confidence intervals in brackets. "
        f"{found['runtimes'][-1]['cpu']}."
    )
    return f"{agreement}\n\n{markdown(rows, left=1)}\n\n{method}\n{{ .provenance }}"


def _small_print(target: str, found: dict[str, Any]) -> str:
    load = f"at a load average of {found['load_average']} on {found['cores']} cores"
    return f"From `make {target}`, {load}. {describe(found['runtime'])}.\n{{ .provenance }}"
