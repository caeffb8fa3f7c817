"""Prints a comparison as a table, as Markdown or as JSON."""

import json
from collections import Counter
from dataclasses import asdict
from typing import get_args

from tf_retracing.bench import text
from tf_retracing.bench.compare.judge import MEMORY_OFFSET, Change, Verdict
from tf_retracing.bench.metrics import Metric

ORDER = get_args(Verdict)
ALWAYS_LISTED = ("regression", "missing", "improvement", "new")


def as_json(before: str, after: str, changes: list[Change]) -> str:
    rows = [{**asdict(change), "ratio": change.ratio and change.ratio._asdict()} for change in changes]
    return json.dumps({"format": 1, "before": before, "after": after, "changes": rows}, indent=2)


def as_text(before: str, after: str, changes: list[Change], *, markdown: bool, everything: bool) -> str:
    listed = [change for change in changes if everything or change.verdict in ALWAYS_LISTED]
    listed.sort(key=lambda change: ORDER.index(change.verdict))
    counts = Counter(change.verdict for change in changes)
    summary = ", ".join(
        f"{verdict}: {counts[verdict]}" for verdict in ORDER if counts[verdict] or verdict == "regression"
    )
    parts = [f"{'### ' * markdown}{before} → {after}", summary.capitalize()]
    if listed:
        rows = [
            ["Verdict", "Case", "Variant", "Metric", "Before", "After", "Ratio (interval)"],
            *map(_row, listed),
        ]
        parts.append(text.markdown(rows, left=4) if markdown else text.aligned(rows, left=4))
    if any(change.metric == Metric.MEMORY and change.ratio for change in listed):
        offset = text.figure(Metric.MEMORY, MEMORY_OFFSET)
        parts.append(f"Memory ratios add {offset} to both sides, since growth can be near zero.")
    reasons = Counter(c.reason for c in changes if c.reason and None not in (c.before, c.after))
    parts += [f"{count} figures: {reason}." for reason, count in reasons.items()]
    return "\n\n".join(parts)


def _row(change: Change) -> list[str]:
    figures = [
        "" if value is None else text.figure(change.metric, value) for value in (change.before, change.after)
    ]
    verdict = f"{change.verdict}: {change.reason}" if "" in figures else change.verdict
    ratio = (
        f"{change.ratio.estimate:.2f}× ({change.ratio.low:.2f} to {change.ratio.high:.3g})"
        if change.ratio
        else ""
    )
    size = f"real, {change.size}" if change.workload == "real" else change.size
    return [verdict, f"{change.case} ({size})", change.variant, change.metric.heading, *figures, ratio]
