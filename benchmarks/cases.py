"""Gives asv three classes for each discovered case: its default size, and the sweeps below and above it.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.
"""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from tf_retracing.catalog import CaseInfo, VariantInfo, all_cases
from tf_retracing.errors import require_tensorflow
from tf_retracing.measure import passes, runtime
from tf_retracing.results import COUNTS, SAMPLED

UNITS = {"cold_s": "seconds", "steady_s": "seconds", "memory_bytes": "bytes"}
ROUNDS = 3

require_tensorflow()
if "run_server" in sys.argv:  # asv's fork server. Discovery does without the import.
    runtime.import_tensorflow()


def _setup_cache() -> None:
    """Having one makes asv run every benchmark in the same folder, where `_take` leaves its readings."""


def _take(metric: str, key: str, measure: Callable[[], dict[str, Any]]) -> tuple[float, dict[str, str]]:
    """Use the reading that an earlier benchmark's process left, or measure. No reading is used twice."""
    spare = Path(f"{key}.json")
    readings = json.loads(spare.read_text()) if spare.exists() else {}
    if metric not in readings:
        try:
            readings = {**measure(), "runtime": _checked_runtime()}
        except passes.Skipped as skip:
            raise SkipNotImplemented(str(skip)) from None
    value = readings.pop(metric)
    spare.write_text(json.dumps(readings))
    return value, readings["runtime"]


def _checked_runtime() -> dict[str, str]:
    found = runtime.describe_runtime()
    label = os.environ.get("TF") if os.environ.get("ASV_ENV_TYPE") != "existing" else None
    if label and found["tensorflow"].replace("-", ".") != label:
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found['tensorflow']}")
    return {**found, "run": os.environ.get("TF_RETRACING_RUN", "")}


def _track(case: CaseInfo, metric: str, steady: bool) -> Callable[..., Any]:
    def track(self: Any, variant: str, size: int) -> Any:
        key = f"{case.name}-{variant}-{size}"
        if metric in COUNTS:
            return int(_take(metric, f"{key}-counts", lambda: passes.count_pass(case, variant, size))[0])
        value, found = _take(metric, key, lambda: passes.time_passes(case, variant, size, steady=steady))
        # asv collects `samples` over its rounds. It stores `number` as given, and has no other place
        # for what the measuring process knows about itself.
        return {"samples": [value], "number": found}

    vars(track).update(unit=UNITS.get(metric, metric), rounds=1 if metric in COUNTS else ROUNDS)
    return track


def _add(
    name: str, case: CaseInfo, variants: Sequence[VariantInfo], sizes: list[int], metrics: list[str]
) -> None:
    members = {
        "params": [[variant.name for variant in variants], sizes],
        "param_names": ["variant", "size"],
        "version": case.fingerprint,  # asv's default wouldn't notice a change in cases/.
        "timeout": 600,
        "setup_cache": staticmethod(_setup_cache),
        **{f"track_{metric}": _track(case, metric, "steady_s" in metrics) for metric in metrics},
    }
    if sizes:
        globals()[name] = type(name, (), members)


for _case in all_cases().values():
    _add(_case.name, _case, _case.variants, [_case.default_size], [*COUNTS, *SAMPLED])
    _swept = [metric for metric in SAMPLED if metric != "steady_s" or _case.headline == "steady"]
    _split = _case.sizes.index(_case.default_size)
    _add(f"{_case.name}_sweep", _case, _case.swept_variants, list(_case.sizes[:_split]), _swept)
    if os.environ.get("TF_RETRACING_FULL_SWEEP") == "1":
        _add(f"{_case.name}_full_sweep", _case, _case.swept_variants, list(_case.sizes[_split + 1 :]), _swept)
