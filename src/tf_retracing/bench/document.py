"""Writes and reads the JSON that `run --json` prints."""

from collections.abc import Mapping
from typing import Any

from tf_retracing.bench.catalog import CaseInfo, suite_baselines
from tf_retracing.bench.commits import commit_of
from tf_retracing.bench.metrics import INSTRUCTIONS, SAMPLED, Metric, Unit
from tf_retracing.bench.results import CaseResult, Cell
from tf_retracing.recording.phases import Phase

_RUNTIME = ("tensorflow", "keras", "numpy", "python", "cpu", "threads")
# Older releases didn't write these.
_LATER_RUNTIME = ("python_build", "timing", "devices", "cpu_model", "onednn")
_PHASE_FIELDS = {Metric.COLD: "phases", Metric.INSTRUCTIONS: "instructions_by_phase"}


def as_document(
    runtime: dict[str, str], results: Mapping[CaseInfo, CaseResult], errors: dict[tuple[str, str], str]
) -> dict[str, Any]:
    """Return a run's JSON document. `errors` holds a message for each failed case and variant."""

    def variants(case: CaseInfo, result: CaseResult) -> list[dict[str, Any]]:
        entries = []
        for variant in case.variants:
            cells = {metric: result.cell(variant.name, metric) for metric in Metric}
            skipped = cells[Metric.TRACES].state == "skipped"
            entries.append(
                {
                    "name": variant.name,
                    "role": variant.role,
                    "recommended": variant.best,
                    "raises": variant.raises,
                    "skipped": variant.why_skipped(result.workload) if skipped else None,
                    "error": errors.get((result.case, variant.name)),
                    **{str(metric): _json_value(metric, cell.value) for metric, cell in cells.items()},
                    "phases": cells[Metric.COLD].phases or None,
                    "instructions_by_phase": _rounded(cells[Metric.INSTRUCTIONS].phases),
                    "samples": {metric: cells[metric].samples for metric in SAMPLED},
                }
            )
        return entries

    cases = [
        {
            "name": result.case,
            "workload": result.workload,
            "size": result.size,
            "fingerprint": result.fingerprint,
            "baselines": sorted(result.baselines),
            "variants": variants(case, result),
        }
        for case, result in results.items()
    ]
    return {
        "format": 1,
        **{key: runtime[key] for key in (*_RUNTIME, *_LATER_RUNTIME)},
        "threads": int(runtime["threads"]),
        "commit": commit_of("HEAD"),
        "cases": cases,
    }


def _rounded(phases: Mapping[Phase, float]) -> dict[Phase, int] | None:
    return {phase: round(count) for phase, count in phases.items()} or None


def _json_value(metric: Metric, value: float | None) -> float | None:
    if value is None or metric.unit is Unit.SECONDS:
        return value
    return bool(value) if metric.unit is Unit.YES_OR_NO else round(value)


def results_in(document: dict[str, Any]) -> list[CaseResult]:
    """Return the results in a run's JSON document, whichever release wrote it.

    The first release wrote no workload, fingerprint, commit or Python calls.
    """
    return [
        CaseResult(
            case["name"],
            case["size"],
            case.get("fingerprint", ""),
            {key: str(document[key]) for key in (*_RUNTIME, *filter(document.get, _LATER_RUNTIME))},
            machine=document["cpu"],
            commit=document.get("commit") or "",
            workload=case.get("workload", "small"),
            baselines=frozenset(case.get("baselines", suite_baselines(case["name"]))),
            cells={
                (variant["name"], metric): cell
                for variant in case["variants"]
                for metric in Metric
                if (cell := _cell(variant, metric))
            },
        )
        for case in document["cases"]
    ]


def _cell(variant: dict[str, Any], metric: Metric) -> Cell | None:
    """Return one metric of a variant's JSON, or None if that metric wasn't measured."""
    if variant[Metric.TRACES] is None and metric not in INSTRUCTIONS:
        return Cell("skipped" if variant["skipped"] else "failed")
    if variant.get(metric) is None:
        return None
    cell = Cell.of([float(sample) for sample in variant["samples"].get(metric) or [variant[metric]]])
    return cell.split_like(variant.get(_PHASE_FIELDS.get(metric, "")) or {})
