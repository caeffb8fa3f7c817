"""Sets a variant up, and counts its work. Each count must be the first thing that its process does."""

import cProfile
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.runtime import (
    configure_tensorflow,
    import_tensorflow,
    release_arrays,
    start_tensorflow,
)
from tf_retracing.bench.metrics import Metric
from tf_retracing.case import Case, Variant, Workload
from tf_retracing.files import write_atomically
from tf_retracing.recorder import count_work

Reading = dict[str, Any]  # Values by metric, and other findings under names of their own.


class Skipped(Exception):
    """The variant can't exist on this TensorFlow, or can't serve this workload."""


@dataclass(frozen=True)
class Subject:
    """What one process measures: a variant of a case, at one size of one workload."""

    case: CaseInfo
    variant: str
    size: int
    workload: Workload = "small"


def count_pass(subject: Subject, shared: Path | None = None) -> Reading:
    """Run a cold pass under the recorder, and return its exact counts and whether its output is right.

    Given a temporary folder as `shared`, a case's variants compute the reference's output once between them.
    """
    case, variant, inputs = set_up(subject)
    raised = None
    with count_work() as counts:
        try:
            output = variant.prepare(inputs)()
        except Exception as error:
            if not variant.raises or variant.raises not in str(error):
                raise
            raised = str(error)
    checked: Reading = {Metric.CORRECT: False} if raised else {}
    if case.reference and not raised:
        checked[Metric.CORRECT] = case.matches(output, _expected(case, subject, shared), subject.workload)
    return {
        **checked,
        Metric.TRACES: counts.traces,
        Metric.XLA_COMPILES: counts.xla_compiles,
        Metric.WARNINGS: counts.warnings,
        "should_be_correct": variant.correct and bool(checked),
        "declared_counts": variant.expected_counts(subject.size) if subject.workload == "small" else None,
        "warning_messages": list(counts.warning_messages),
        "raised": raised,
    }


def count_python_calls(subject: Subject) -> Reading:
    """Run a cold pass under cProfile. It has a process to itself, so the recorder's calls don't count."""
    _, variant, inputs = set_up(subject)
    if variant.raises:  # It stops partway, so its cost can't be compared.
        return {}
    with cProfile.Profile() as profile:
        variant.prepare(inputs)()
    return {Metric.PYTHON_CALLS: sum(entry.callcount for entry in profile.getstats())}


def set_up(subject: Subject) -> tuple[Case, Variant, Any]:
    """Start TensorFlow, and return the case, the variant and fresh inputs. Raise Skipped if it can't run."""
    import_tensorflow()
    if subject.case.is_users:
        configure_tensorflow()
    case = subject.case.load()
    variant = case.variants[subject.variant]
    if reason := (variant.skip_real if subject.workload == "real" else None) or variant.skip:
        raise Skipped(reason)
    start_tensorflow(xla=_compiles(case))
    inputs = case.inputs_for(subject.size, subject.workload)
    release_arrays()
    return case, variant, inputs


def check_loads(case: CaseInfo) -> None:
    """Import a case, so that any error in its module shows before measuring starts."""
    configure_tensorflow()
    case.load()


def _expected(case: Case, subject: Subject, shared: Path | None) -> Any:
    """Return the reference's output, from the `shared` folder if another variant has computed it."""
    kept = shared and shared / f"{subject.case.name}-{subject.size}-{subject.workload}.pickle"
    if kept and kept.exists():
        return pickle.loads(kept.read_bytes())
    assert case.reference
    expected = case.reference(case.inputs_for(subject.size, subject.workload))
    if kept:
        write_atomically(kept, pickle.dumps(expected))
    return expected


def _compiles(case: Case) -> bool:
    """Return whether any variant is declared to use XLA on this TensorFlow."""
    declared = (variant.expected_counts(case.default_size) for variant in case.variants.values())
    return any(xla_compiles for _, xla_compiles in declared)
