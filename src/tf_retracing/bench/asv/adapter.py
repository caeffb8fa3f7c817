"""Turns cases into asv benchmark classes.

All are `track_` benchmarks. asv's `time_` would need its own cold pass for each of cold time, steady time
and memory, where one process can measure all three; and `peakmem_` can't tell one trace from twenty.

asv starts a process for each metric of each variant, one at a time. So the first of them measures all the
variants, which can then be timed together, and leaves the other readings in files for the rest.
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
from tf_retracing.bench.measure.sampling import Entry, Sampler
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
    require_tensorflow()
    if "run_server" in sys.argv:  # Once, in asv's fork server. Discovery does without it.
        runtime.import_tensorflow()
    metrics = [*UNTIMED, *SAMPLED, *(INSTRUCTIONS if counts_instructions and _has_valgrind() else ())]
    small = partial(_small_classes, metrics=metrics, larger_sizes=larger_sizes)
    make = _real_classes if workload == "real" else small
    return {each.__name__: each for case in select_cases(cases) for each in make(case)}


def _has_valgrind() -> bool:
    try:
        instructions.require_valgrind()
    except UsageError as error:
        print(f"tf-retracing: the other benchmarks go on. {error}", file=sys.stderr)
        return False
    return True


def _small_classes(case: CaseInfo, metrics: Sequence[Metric], *, larger_sizes: bool) -> list[type]:
    """One for the default size, and one each for the sweeps below and above it."""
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
    subjects = [Subject(case, variant.name, size, workload) for variant in variants for size in sizes]
    source = importlib.util.decode_source(case.path.read_bytes())
    if name != case.name:  # asv stores and tokenizes a copy for each benchmark, at every start.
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
    """This makes asv run a case's benchmarks in one folder, where each leaves readings for the next."""


vars(_share_a_folder)["pretty_source"] = ""  # asv would show it below the case's code.


def _count(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    job = "count" if metric in COUNTS else "calls"
    if not _spare(subject, job).exists():
        with _side() as side:
            sampler, entries = Sampler(), _entries(side, [subject, *siblings])
            sampler.count(entries, job)
        _leave(sampler, entries, job, {})
    readings = _readings(subject, job)
    if metric == Metric.CORRECT and readings.get("should_be_correct") and not readings[metric]:
        # asv takes lower for better, so a plain 0 would be hailed as an improvement.
        raise RuntimeError("its output differs from the reference")
    return int(readings[metric]) if metric in readings else math.nan  # asv takes NaN for a skip.


def _count_instructions(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    """Count all the variants under one Valgrind, once a sample has shown that their passes are short."""
    if not _spare(subject, "instructions").exists():
        with _side() as side:
            timer, counter = Sampler(), Sampler(instructions.TIMEOUT_SECONDS)
            entries = _entries(side, siblings)
            timer.time(dict.fromkeys(entries, 1), steady=False)
            twins = _entries(side.under_valgrind(), siblings)
            for entry, twin in zip(entries, twins, strict=True):
                if entry in timer.dropped:
                    counter.dropped[twin] = timer.dropped[entry]
                elif reason := instructions.why_not_counted(timer.readings[entry][0][Metric.COLD]):
                    print(f"{subject.case.name}.{entry.variant} wasn't counted: {reason}.", file=sys.stderr)
                    counter.dropped[twin] = Skipped(reason)
            counter.count(twins, "instructions")
        _leave(counter, twins, "instructions", {})
    return float(_readings(subject, "instructions").get(metric, math.nan))


def _sample(subject: Subject, metric: Metric, siblings: Sequence[Subject], *, steady: bool) -> Any:
    """Use the reading that an earlier benchmark's process left, or measure. No sample is used twice."""
    spare = _spare(subject, "time")
    if not spare.exists() or metric not in json.loads(spare.read_text())["unused"]:
        with _side() as side:
            sampler = Sampler()
            entries = _entries(side, [subject, *(each for each in siblings if each.size == subject.size)])
            sampler.time(dict.fromkeys(entries, 1), steady=steady)
            described = {**side.describe(), "baselines": sorted(subject.case.baselines)}
        _leave(sampler, entries, "time", {"unused": SAMPLED, "runtime": described})
    left = json.loads(spare.read_text())
    left["unused"].remove(metric)
    spare.write_text(json.dumps(left))
    value = _readings(subject, "time").get(metric)
    # asv collects `samples` over its rounds. It stores `number` as given, and has no other place
    # for what the measuring process knows about itself.
    notes = left["runtime"] | ({"phases": left.get("phases")} if metric == Metric.COLD else {})
    return math.nan if value is None else {"samples": [value], "number": notes}


@contextlib.contextmanager
def _side() -> Iterator[Side]:
    runtime.import_tensorflow()
    _check_label()
    with Side(None) as side:
        yield side


def _entries(side: Side, subjects: Sequence[Subject]) -> dict[Entry, Subject]:
    return {Entry(side, each.case.address, each.variant, each.size, each.workload): each for each in subjects}


def _leave(sampler: Sampler, entries: dict[Entry, Subject], job: str, shared: dict[str, Any]) -> None:
    for entry, subject in entries.items():
        readings = next(iter(sampler.readings[entry]), {})
        if isinstance(error := sampler.dropped.get(entry), JobFailed):
            readings = {"error": str(error)}
        _spare(subject, job).write_text(json.dumps({**readings, **shared}))


def _readings(subject: Subject, job: str) -> dict[str, Any]:
    readings = json.loads(_spare(subject, job).read_text())
    if "error" in readings:
        raise RuntimeError(readings["error"])
    return readings


def _spare(subject: Subject, job: str) -> Path:
    return Path(f"{subject.case.name}-{subject.variant}-{subject.size}-{subject.workload}-{job}")


def _check_label() -> None:
    """An install can silently replace the pinned TensorFlow."""
    found = sys.modules["tensorflow"].__version__
    label = os.environ.get("TF") if os.environ.get("ASV_ENV_TYPE") != "existing" else None
    if label and label[0].isdigit() and not f"{found}.".replace("-", ".").startswith(f"{label}."):
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found}")
