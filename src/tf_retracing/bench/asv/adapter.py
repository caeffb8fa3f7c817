"""Turns cases into asv benchmark classes.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.

asv starts one process after another, one for each metric of each variant. Variants have to be timed together,
so the first process measures them all and saves the readings in files, which the later processes read.
"""

import contextlib
import importlib.util
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv import names
from tf_retracing.bench.catalog import CaseInfo, VariantInfo, select_cases
from tf_retracing.bench.measure import instructions, runtime
from tf_retracing.bench.measure.passes import Skipped, Subject
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import JobFailed, Side
from tf_retracing.bench.metrics import COUNTS, INSTRUCTIONS, SAMPLED, UNTIMED, Metric, Unit
from tf_retracing.case import Workload
from tf_retracing.errors import UsageError
from tf_retracing.versions import require_tensorflow

ROUNDS = 3
TIMEOUT_SECONDS = 3600  # One process may count every variant of a real workload.
_ASV_UNITS = {Unit.SECONDS: "seconds", Unit.BYTES: "bytes"}


def benchmarks_for(
    cases: Iterable[str | Path], workload: Workload, *, larger_sizes: bool, counts_instructions: bool
) -> dict[str, type]:
    """Return asv's benchmark classes by name. `tf_retracing.asv.benchmarks` explains the arguments."""
    require_tensorflow()
    if "run_server" in sys.argv:  # asv's fork server imports TensorFlow once, for all benchmarks.
        runtime.import_tensorflow()
    metrics = [*UNTIMED, *SAMPLED, *(INSTRUCTIONS if counts_instructions and _has_valgrind() else ())]
    small = partial(_small_classes, metrics=metrics, larger_sizes=larger_sizes)
    make = _real_classes if workload == "real" else small
    return {benchmark.__name__: benchmark for case in select_cases(cases) for benchmark in make(case)}


def _has_valgrind() -> bool:
    try:
        instructions.require_valgrind()
    except UsageError as error:
        print(f"tf-retracing: the other benchmarks go on. {error}", file=sys.stderr)
        return False
    return True


def _small_classes(case: CaseInfo, metrics: Sequence[Metric], *, larger_sizes: bool) -> list[type]:
    """Return a class for the default size, and one each for the smaller and the larger sizes."""
    sweeps = {names.SMALLER_SIZES: [size for size in case.sizes if size < case.default_size]}
    if larger_sizes:
        sweeps[names.LARGER_SIZES] = [size for size in case.sizes if size > case.default_size]
    swept = [*COUNTS, *names.timed_metrics(case, "small", names.SMALLER_SIZES)]
    return [
        _class(case.name, case, "small", case.variants, [case.default_size], metrics),
        *(
            _class(case.name + end, case, "small", case.swept_variants, sizes, swept)
            for end, sizes in sweeps.items()
            if sizes
        ),
    ]


def _real_classes(case: CaseInfo) -> list[type]:
    metrics = [*UNTIMED, *names.timed_metrics(case, "real", names.DEFAULT_SIZE)]
    return [_class(case.name, case, "real", case.variants, [case.real.size], metrics)] if case.real else []


def _class(
    name: str,
    case: CaseInfo,
    workload: Workload,
    variants: Sequence[VariantInfo],
    sizes: Sequence[int],
    metrics: Sequence[Metric],
) -> type:
    """Return a benchmark class with a `track_` method for each metric, over these variants and sizes."""
    subjects = [Subject(case, variant.name, size, workload) for variant in variants for size in sizes]
    source = importlib.util.decode_source(case.path.read_bytes())
    # Sweeps omit the source, because asv stores and tokenizes a copy of it for each benchmark at every start.
    if name != case.name:
        source = f"# Other sizes of {case.name}, whose own benchmarks show {case.path.name}."

    def tracker(metric: Metric) -> Callable[..., Any]:
        def track(self: Any, variant: str, size: int) -> Any:
            subject = Subject(case, variant, size, workload)
            if metric in INSTRUCTIONS:
                return _count_instructions(subject, metric, siblings=subjects)
            if metric in UNTIMED:
                return _count(subject, metric, siblings=subjects)
            return _sample(subject, metric, siblings=subjects, steady=Metric.STEADY in metrics)

        unit = _ASV_UNITS.get(metric.unit, str(metric))
        vars(track).update(unit=unit, rounds=ROUNDS if metric in SAMPLED else 1)
        title = f"{name}: {metric.heading}" + (f". {case.summary}" if case.summary else "")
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
    """Do nothing. With a `setup_cache`, asv runs a class's benchmarks in one folder, to share files."""


vars(_share_a_folder)["pretty_source"] = ""  # Otherwise asv would show this function below the case's code.


def _count(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    """Return one untimed metric. The first call counts every variant and saves the readings."""
    job = "count" if metric in COUNTS else "calls"
    if not _readings_file(subject, job).exists():
        with _side() as side:
            sampler, entries = Sampler(), _entries(side, [subject, *siblings])
            sampler.count(entries, job)
        _save_readings(sampler, entries, job, {})
    readings = _readings(subject, job)
    if metric == Metric.CORRECT and readings.get("should_be_correct") and not readings[metric]:
        # asv takes lower for better, so a plain 0 would be hailed as an improvement.
        raise RuntimeError("its output differs from the reference")
    return int(readings[metric]) if metric in readings else math.nan  # asv takes NaN for a skip.


def _count_instructions(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    """Return one count of instructions. The first call counts every variant that is quick enough."""
    if not _readings_file(subject, "instructions").exists():
        with _side() as side:
            timer, counter = Sampler(), Sampler(instructions.TIMEOUT_SECONDS)
            entries = _entries(side, siblings)
            timer.time(dict.fromkeys(entries, 1), steady=False)
            under_valgrind = _entries(side.under_valgrind(), siblings)
            for entry, counted in zip(entries, under_valgrind, strict=True):
                if entry in timer.dropped:
                    counter.dropped[counted] = timer.dropped[entry]
                elif reason := instructions.why_not_counted(timer.readings[entry][0][Metric.COLD]):
                    print(f"{subject.case.name}.{entry.variant} wasn't counted: {reason}.", file=sys.stderr)
                    counter.dropped[counted] = Skipped(reason)
            counter.count(under_valgrind, "instructions")
        _save_readings(counter, under_valgrind, "instructions", {})
    return float(_readings(subject, "instructions").get(metric, math.nan))


def _sample(subject: Subject, metric: Metric, siblings: Sequence[Subject], *, steady: bool) -> Any:
    """Return a sample that an earlier process saved, or else time all variants. No sample is used twice."""
    file = _readings_file(subject, "time")
    if not file.exists() or metric not in json.loads(file.read_text())["unused"]:
        with _side() as side:
            sampler = Sampler()
            same_size = [sibling for sibling in siblings if sibling.size == subject.size]
            entries = _entries(side, [subject, *same_size])
            sampler.time(dict.fromkeys(entries, 1), steady=steady)
            described = {**side.describe(), "baselines": sorted(subject.case.baselines)}
        _save_readings(sampler, entries, "time", {"unused": SAMPLED, "runtime": described})
    saved = json.loads(file.read_text())
    saved["unused"].remove(metric)
    file.write_text(json.dumps(saved))
    value = _readings(subject, "time").get(metric)
    # asv collects `samples` over its rounds. It stores `number` as given, and has no other place
    # for what the measuring process knows about itself.
    notes = saved["runtime"] | ({"phases": saved.get("phases")} if metric == Metric.COLD else {})
    return math.nan if value is None else {"samples": [value], "number": notes}


@contextlib.contextmanager
def _side() -> Iterator[Side]:
    runtime.import_tensorflow()
    _check_label()
    with Side(None) as side:
        yield side


def _entries(side: Side, subjects: Sequence[Subject]) -> dict[SamplerEntry, Subject]:
    return {
        SamplerEntry(side, subject.case.address, subject.variant, subject.size, subject.workload): subject
        for subject in subjects
    }


def _save_readings(
    sampler: Sampler, entries: dict[SamplerEntry, Subject], job: str, shared: dict[str, Any]
) -> None:
    """Save each subject's reading or error in its file, together with the fields in `shared`."""
    for entry, subject in entries.items():
        readings = next(iter(sampler.readings[entry]), {})
        if isinstance(error := sampler.dropped.get(entry), JobFailed):
            readings = {"error": str(error)}
        _readings_file(subject, job).write_text(json.dumps({**readings, **shared}))


def _readings(subject: Subject, job: str) -> dict[str, Any]:
    """Return what `_save_readings` saved for a subject, or raise the error that it saved."""
    readings = json.loads(_readings_file(subject, job).read_text())
    if "error" in readings:
        raise RuntimeError(readings["error"])
    return readings


def _readings_file(subject: Subject, job: str) -> Path:
    return Path(f"{subject.case.name}-{subject.variant}-{subject.size}-{subject.workload}-{job}")


def _check_label() -> None:
    """Check that TensorFlow is the version on the environment's label, which an install can replace."""
    found = sys.modules["tensorflow"].__version__
    label = os.environ.get("TF") if os.environ.get("ASV_ENV_TYPE") != "existing" else None
    if label and label[0].isdigit() and not f"{found}.".replace("-", ".").startswith(f"{label}."):
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found}")
