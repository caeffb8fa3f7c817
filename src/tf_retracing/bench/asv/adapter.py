"""Turns cases into asv benchmark classes.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.

asv starts a process for each metric of each variant, one at a time. So the first of them measures all that
one pass gives, and leaves the other readings in a file for the rest.
"""

import importlib.util
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo, VariantInfo, select_cases
from tf_retracing.bench.measure import passes, runtime, worker
from tf_retracing.bench.measure.passes import Subject
from tf_retracing.bench.metrics import COUNTS, SAMPLED, UNTIMED, Metric, Unit
from tf_retracing.case import Workload
from tf_retracing.versions import require_tensorflow

ROUNDS = 3
TIMEOUT_SECONDS = 3600  # One process may count every variant of a real workload.
_ASV_UNITS = {Unit.SECONDS: "seconds", Unit.BYTES: "bytes"}


def benchmarks_for(cases: Iterable[str | Path], workload: Workload, *, larger_sizes: bool) -> dict[str, type]:
    require_tensorflow()
    if "run_server" in sys.argv:  # Once, in asv's fork server. Discovery does without it.
        runtime.import_tensorflow()
    make = _real_classes if workload == "real" else partial(_small_classes, larger_sizes=larger_sizes)
    return {each.__name__: each for case in select_cases(cases) for each in make(case)}


def _small_classes(case: CaseInfo, *, larger_sizes: bool) -> list[type]:
    """One for the default size, and one each for the sweeps below and above it."""
    sweeps = {names.SMALLER_SIZES: [size for size in case.sizes if size < case.default_size]}
    if larger_sizes:
        sweeps[names.LARGER_SIZES] = [size for size in case.sizes if size > case.default_size]
    swept = list(dict.fromkeys([*COUNTS, Metric.COLD, case.headline_metric("small"), Metric.MEMORY]))
    return [
        _class(case.name, case, "small", case.variants, [case.default_size], list(Metric)),
        *(
            _class(case.name + end, case, "small", case.swept_variants, sizes, swept)
            for end, sizes in sweeps.items()
            if sizes
        ),
    ]


def _real_classes(case: CaseInfo) -> list[type]:
    metrics = [metric for metric in Metric if metric != Metric.STEADY]
    return [_class(case.name, case, "real", case.variants, [case.real.size], metrics)] if case.real else []


def _class(
    name: str,
    case: CaseInfo,
    workload: Workload,
    variants: Sequence[VariantInfo],
    sizes: Sequence[int],
    metrics: Sequence[Metric],
) -> type:
    subjects = [Subject(case, variant.name, size, workload) for variant in variants for size in sizes]
    source = importlib.util.decode_source(case.path.read_bytes())
    if name != case.name:  # asv stores and tokenizes a copy for each benchmark, at every start.
        source = f"# Other sizes of {case.name}, whose own benchmarks show {case.path.name}."

    def tracker(metric: Metric) -> Callable[..., Any]:
        def track(self: Any, variant: str, size: int) -> Any:
            subject = Subject(case, variant, size, workload)
            if metric in UNTIMED:
                return _count(subject, metric, siblings=subjects)
            return _sample(subject, metric, steady=Metric.STEADY in metrics)

        unit = _ASV_UNITS.get(metric.unit, str(metric))
        vars(track).update(unit=unit, rounds=ROUNDS if metric in SAMPLED else 1)
        title = f"{name}: {metric.heading}" + f". {case.summary}" * bool(case.summary)
        vars(track).update(pretty_name=title, pretty_source=source)
        track.__qualname__ = f"track_{metric}"  # asv would show the code inside `class <locals>`.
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
    """This makes asv run a case's benchmarks in one folder, where each leaves readings for the next."""


vars(_share_a_folder)["pretty_source"] = ""  # asv would show it below the case's code.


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
    if metric == Metric.CORRECT and readings.get("should_be_correct") and not readings[metric]:
        # asv takes lower for better, so a plain 0 would be hailed as an improvement.
        raise RuntimeError("its output differs from the reference")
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
    if label and label[0].isdigit() and not f"{found}.".replace("-", ".").startswith(f"{label}."):
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found}")
