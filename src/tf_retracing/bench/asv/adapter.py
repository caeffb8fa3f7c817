"""Turns cases into asv benchmark classes.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.

asv starts a process for each metric of each variant, one at a time. So the first of them measures all that
one pass gives, and leaves the other readings in a file for the rest.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tf_retracing.bench.measure import passes, runtime, worker
from tf_retracing.bench.measure.passes import Subject
from tf_retracing.bench.metrics import COUNTS, SAMPLED, UNTIMED, Metric, Unit
from tf_retracing.case import Workload
from tf_retracing.versions import require_tensorflow

ROUNDS = 3
TIMEOUT_SECONDS = 3600  # One process may count every variant of a real workload.
_ASV_UNITS = {Unit.SECONDS: "seconds", Unit.BYTES: "bytes"}


def small_benchmarks(case: CaseInfo, *, larger_sizes: bool) -> dict[str, type]:
    """A class for the default size, and one each for the sweeps below and above it."""
    split = case.sizes.index(case.default_size)
    sweeps = {names.SMALLER_SIZES: case.sizes[:split]}
    if larger_sizes and case.sizes[split + 1 :]:
        sweeps[names.LARGER_SIZES] = case.sizes[split + 1 :]
    swept = list(dict.fromkeys([*COUNTS, Metric.COLD, case.headline_metric("small"), Metric.MEMORY]))
    classes = [_class(case.name, case, "small", case.variants, [case.default_size], list(Metric))]
    classes += [
        _class(case.name + end, case, "small", case.swept_variants, sizes, swept)
        for end, sizes in sweeps.items()
    ]
    return {each.__name__: each for each in classes}


def real_benchmarks(case: CaseInfo) -> dict[str, type]:
    if case.real is None:
        return {}
    metrics = [metric for metric in Metric if metric != Metric.STEADY]
    return {case.name: _class(case.name, case, "real", case.variants, [case.real.size], metrics)}


def prepare_process() -> None:
    """Import TensorFlow once in asv's fork server. Discovery does without it."""
    require_tensorflow()
    if "run_server" in sys.argv:
        runtime.import_tensorflow()


def _class(
    name: str,
    case: CaseInfo,
    workload: Workload,
    variants: Sequence[VariantInfo],
    sizes: Sequence[int],
    metrics: Sequence[Metric],
) -> type:
    subjects = [Subject(case, variant.name, size, workload) for variant in variants for size in sizes]

    def tracker(metric: Metric) -> Callable[..., Any]:
        def track(self: Any, variant: str, size: int) -> Any:
            subject = Subject(case, variant, size, workload)
            if metric in UNTIMED:
                return _count(subject, metric, siblings=subjects)
            return _sample(subject, metric, steady=Metric.STEADY in metrics)

        unit = _ASV_UNITS.get(metric.unit, str(metric))
        vars(track).update(unit=unit, rounds=ROUNDS if metric in SAMPLED else 1)
        return track

    members = {
        "__module__": f"benchmarks.{names.MODULES[workload]}",
        "params": [[variant.name for variant in variants], list(sizes)],
        "param_names": ["variant", "size"],
        "version": case.fingerprint,  # asv's default wouldn't notice a change in the case's module.
        "timeout": TIMEOUT_SECONDS,
        "setup_cache": staticmethod(_share_a_folder),
        **{f"track_{metric}": tracker(metric) for metric in metrics},
    }
    return type(name, (), members)


def _share_a_folder() -> None:
    """Having a setup_cache makes asv run every benchmark in the same folder, where readings are left."""


def _count(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    """Counts aren't timed, so the first request takes those of the whole class, on every core."""
    kind = "counts" if metric in COUNTS else "calls"
    measure = partial(passes.count_pass, shared=Path.cwd()) if metric in COUNTS else passes.count_python_calls
    if not _spare(subject, kind).exists():
        runtime.import_tensorflow()
        _check_label()
        jobs = {each: partial(measure, each) for each in dict.fromkeys([subject, *siblings])}
        for each, outcome in worker.in_new_processes(jobs, at_once=worker.CORES, fork_here=True):
            if isinstance(outcome, Exception):
                outcome = {"error": str(outcome)} if isinstance(outcome, worker.WorkerFailed) else {}
            _spare(each, kind).write_text(json.dumps(outcome))
    readings = json.loads(_spare(subject, kind).read_text())
    if "error" in readings:
        raise RuntimeError(readings["error"])
    return int(readings[metric]) if metric in readings else math.nan  # asv takes NaN for a skip.


def _sample(subject: Subject, metric: Metric, *, steady: bool) -> Any:
    """Use the reading that an earlier benchmark's process left, or measure. No sample is used twice."""
    spare = _spare(subject, "times")
    readings = json.loads(spare.read_text()) if spare.exists() else {}
    if metric not in readings:
        try:
            readings = dict(passes.time_passes(subject, steady=steady))
        except passes.Skipped:
            return math.nan
        _check_label()
        readings["runtime"] = {**runtime.describe_runtime(), "run": os.environ.get("TF_RETRACING_RUN", "")}
    value = readings.pop(metric, None)
    spare.write_text(json.dumps(readings))
    # asv collects `samples` over its rounds. It stores `number` as given, and has no other place
    # for what the measuring process knows about itself.
    return math.nan if value is None else {"samples": [value], "number": readings["runtime"]}


def _spare(subject: Subject, kind: str) -> Path:
    return Path(f"{subject.case.name}-{subject.variant}-{subject.size}-{subject.workload}-{kind}")


def _check_label() -> None:
    """An install can silently replace the pinned TensorFlow."""
    found = sys.modules["tensorflow"].__version__
    label = os.environ.get("TF") if os.environ.get("ASV_ENV_TYPE") != "existing" else None
    if label and found.replace("-", ".") != label:
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found}")
