"""Measures for asv's benchmarks, and passes the readings from one of asv's processes to the next.

asv starts one process after another, one for each metric of each variant. Variants have to be timed together,
so the first process measures them all and saves the readings in files, which the later processes read.
"""

import contextlib
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tf_retracing.bench.measure import runtime
from tf_retracing.bench.measure.instructions import TooLongToCount, count_instructions, why_not_countable
from tf_retracing.bench.measure.passes import Subject
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import JobFailed, Side
from tf_retracing.bench.metrics import COUNTS, PHASED, SAMPLED, Metric


def count(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> float:
    """Return one untimed metric. The first call also counts the siblings."""
    job = "count" if metric in COUNTS else "calls"
    if not _file(subject, job).exists():
        with _side() as side:
            sampler, entries = Sampler(), _entries(side, _lacking([subject, *siblings], job))
            sampler.count(entries, job)
        _save(sampler, entries, job)
    readings = _load(subject, job)
    if metric == Metric.CORRECT and readings.get("should_be_correct") and not readings[metric]:
        # asv takes lower for better, so a plain 0 would be hailed as an improvement.
        raise RuntimeError("its output differs from the reference")
    return int(readings[metric]) if metric in readings else math.nan  # asv takes NaN for a skip.


def instructions(subject: Subject, metric: Metric, siblings: Sequence[Subject]) -> Any:
    """Return one count of instructions, or skip it and say why. The first call also counts the siblings."""
    if reason := why_not_countable():
        print(reason, file=sys.stderr)
        return math.nan
    if not _file(subject, "instructions").exists():
        with _side() as side:
            entries = _entries(side, _lacking([subject, *siblings], "instructions"))
            _save(count_instructions(entries), entries, "instructions", runtime=side.describe())
    readings = _load(subject, "instructions")
    if "refusal" in readings:
        print(
            f"{subject.case.name}.{subject.variant} wasn't counted: {readings['refusal']}.", file=sys.stderr
        )
    return _with_notes(subject, metric, readings)


def sample(subject: Subject, metric: Metric, siblings: Sequence[Subject], *, steady: bool) -> Any:
    """Return one metric of a sample. If the saved sample has given it already, time the siblings again."""
    file = _file(subject, "time")
    if not file.exists() or metric not in json.loads(file.read_text())["unused"]:
        with _side() as side:
            sampler = Sampler()
            same_size = [sibling for sibling in siblings if sibling.size == subject.size]
            entries = _entries(side, [subject, *same_size])
            sampler.time(entries, 1, steady=steady)
            _save(sampler, entries, "time", unused=SAMPLED, runtime=side.describe())
    saved = json.loads(file.read_text())
    saved["unused"].remove(metric)
    file.write_text(json.dumps(saved))
    return _with_notes(subject, metric, _load(subject, "time"))


def _with_notes(subject: Subject, metric: Metric, readings: dict[str, Any]) -> Any:
    """Return a figure in the form that lets asv store its runtime and its phases too.

    asv collects `samples` over its rounds. It stores `number` as given, and has no other place for what the
    measuring process knows about itself.
    """
    if metric not in readings:
        return math.nan
    notes = {**readings["runtime"], "baselines": sorted(subject.case.baselines)}
    phases = {"phases": readings["phases"]} if metric in PHASED else {}
    return {"samples": [readings[metric]], "number": notes | phases}


@contextlib.contextmanager
def _side() -> Iterator[Side]:
    runtime.import_tensorflow()
    _check_label()
    with Side(None) as side:
        yield side


def _lacking(subjects: Iterable[Subject], job: str) -> list[Subject]:
    return [subject for subject in subjects if not _file(subject, job).exists()]


def _entries(side: Side, subjects: Sequence[Subject]) -> dict[SamplerEntry, Subject]:
    return {
        SamplerEntry(side, subject.case.address, subject.variant, subject.size, subject.workload): subject
        for subject in subjects
    }


def _save(sampler: Sampler, entries: dict[SamplerEntry, Subject], job: str, **shared: object) -> None:
    """Save each subject's reading or error in its file, together with the fields in `shared`."""
    for entry, subject in entries.items():
        readings, file = next(iter(sampler.readings[entry]), {}), _file(subject, job)
        if isinstance(error := sampler.dropped.get(entry), JobFailed):
            readings = {"error": str(error)}
        elif isinstance(error, TooLongToCount):
            readings = {"refusal": str(error)}
        elif "phases" in readings and file.exists():
            # asv keeps only the last round's notes, so each round's phases include the earlier rounds'.
            total = Counter(json.loads(file.read_text()).get("phases"))
            total.update(readings["phases"])
            readings = {**readings, "phases": total}
        file.write_text(json.dumps({**readings, **shared}))


def _load(subject: Subject, job: str) -> dict[str, Any]:
    """Return what `_save` saved for a subject, or raise the error that it saved."""
    readings = json.loads(_file(subject, job).read_text())
    if "error" in readings:
        raise RuntimeError(readings["error"])
    return readings


def _file(subject: Subject, job: str) -> Path:
    return Path(f"{subject.case.name}-{subject.variant}-{subject.size}-{subject.workload}-{job}")


def _check_label() -> None:
    """Check that TensorFlow is the version on the environment's label, which an install can replace."""
    found = sys.modules["tensorflow"].__version__
    label = os.environ.get("TF") if os.environ.get("ASV_ENV_TYPE") != "existing" else None
    if label and label[0].isdigit() and not f"{found}.".replace("-", ".").startswith(f"{label}."):
        raise RuntimeError(f"this environment is labelled TensorFlow {label} but holds {found}")
