"""Gives an edit its verdict, from what its runs produced and how long they took."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.calls import ROUNDED, compare_calls
from tf_retracing.fix.verify.evidence import Different, Evidence, Runs, Same, TrialCriteria, Unknown, combined
from tf_retracing.fix.verify.files import compare_files
from tf_retracing.fix.verify.text import compare_text

# A run is clearly slower than another if it takes over SLOWER times the CPU time, plus SLOWER_SECONDS.
SLOWER, SLOWER_SECONDS = 1.25, 0.2


class Verdict(enum.Enum):
    """Whether an edit passed its trial. It is not verified if the runs can't tell either way."""

    VERIFIED = "verified"
    NOT_VERIFIED = "not-verified"
    REJECTED = "rejected"


class Ruling(NamedTuple):
    """A verdict, with its reason in words and the evidence for it."""

    verdict: Verdict
    reason: str = ""
    evidence: Evidence | None = None


def rule_on_results(runs: Runs, criteria: TrialCriteria) -> Ruling:
    """Rule on whether an edit kept the program's results.

    Without a control run, only VERIFIED is final, since a difference may be the program's own noise.
    """
    before, after, control = runs
    if control and control.failure:
        return Ruling(Verdict.NOT_VERIFIED, f"Run again without the edit, the program {control.failure}")
    if after.failure:
        return Ruling(Verdict.REJECTED, f"The program {after.failure}")
    if before.is_cut != after.is_cut:
        return Ruling(Verdict.REJECTED, "The program made a different number of calls.")
    match evidence := _compare(runs, criteria):
        case Different(where):
            return Ruling(Verdict.REJECTED, f"It changed a result: {where}.", evidence)
        case Unknown(why):
            return Ruling(Verdict.NOT_VERIFIED, f"{why}.", evidence)
    return Ruling(Verdict.VERIFIED, "", evidence)


def _compare(runs: Runs, criteria: TrialCriteria) -> Evidence:
    """Compare the calls of the runs and then, if those agree, their output and their files."""
    calls = compare_calls(runs, criteria)
    if not isinstance(calls, Same):
        return calls
    is_rounded = calls.compared.pop(ROUNDED, 0) > 0 or bool(calls.left_out)
    pieces: list[Evidence] = [calls]
    for place, stream in (("its output", "stdout"), ("its standard error", "stderr")):
        texts = [getattr(run, stream) for run in runs.all_three]
        pieces.append(compare_text(place, texts, runs, criteria, is_rounded))
    return combined([*pieces, compare_files(runs, criteria, is_rounded)])


def why_too_slow(before: Sequence[Trial], after: Sequence[Trial], criteria: TrialCriteria) -> str | None:
    """Return why an edit is too slow, or None if it isn't.

    The best run with the edit is compared with the worst run without, so more runs can only clear the edit.
    """
    old, new = max(run.cpu_seconds for run in before), min(run.cpu_seconds for run in after)
    # On a GPU, CPU time doesn't show what XLA gains, so it can't judge an edit that drops XLA.
    if criteria.must_be_faster and before[0].has_gpu:
        return None
    if new > old if criteria.must_be_faster else is_clearly_slower(new, old):
        return f"It took more CPU time: {new:.2f} s against {old:.2f} s."
    return None


def is_clearly_slower(cpu_seconds: float, other: float) -> bool:
    """Return whether one CPU time exceeds another by more than noise would explain."""
    return cpu_seconds > SLOWER * other + SLOWER_SECONDS
