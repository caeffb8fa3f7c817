"""Decides whether two results were measured alike enough for a metric to be compared."""

from tf_retracing.bench.metrics import COSTS, INSTRUCTIONS, SAMPLED, Metric, Timing
from tf_retracing.bench.results import CaseResult

ONLY_ONE_WHOLE = "only one side was measured on the whole machine"


def why_not_comparable(metric: Metric, old: CaseResult, new: CaseResult) -> str | None:
    """Return why a metric of two results can't be compared, or None if it can.

    Counts hold on any machine. They may differ with other devices, because Keras turns XLA on for a GPU.
    """
    if (old.timing == Timing.WHOLE_MACHINE) != (new.timing == Timing.WHOLE_MACHINE):
        return ONLY_ONE_WHOLE
    # The first release's JSON has no fingerprints, and gets the benefit of the doubt.
    is_other_code = old.fingerprint and new.fingerprint and old.fingerprint != new.fingerprint
    if metric in COSTS and is_other_code:
        return "the case's code differs"
    if metric in INSTRUCTIONS and not _has_comparable_python(old, new):
        return "counted with different builds of Python"
    if metric not in SAMPLED:
        return None
    hardware = ["cpu", "threads"]
    if old.timing == Timing.WHOLE_MACHINE:
        hardware.append("devices")
    is_other_hardware = any(old.runtime.get(key) != new.runtime.get(key) for key in hardware)
    if is_other_hardware or not _is_same_machine(old, new):
        return "measured on different machines"
    # In one run, only TensorFlow's own default can make oneDNN differ, and that is part of the upgrade.
    if old.differs_in("onednn", new) and not old.shares_a_run_with(new):
        return "oneDNN was on for one side only"
    if metric != Metric.MEMORY and old.timing != new.timing:
        return "only one side was held to one core"
    return None


def _has_comparable_python(old: CaseResult, new: CaseResult) -> bool:
    """Return whether both sides have one build of Python, or else the change of Python is being measured."""
    is_same_build = old.runtime.get("python_build") == new.runtime.get("python_build")
    is_upgrade = _is_same_machine(old, new) and old.differs_in("python", new)
    return is_same_build or is_upgrade or old.shares_a_run_with(new)


def _is_same_machine(old: CaseResult, new: CaseResult) -> bool:
    return old.machine == new.machine and not old.differs_in("cpu_model", new)
