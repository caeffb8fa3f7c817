"""From the runs to a verdict on their edit."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.calls import ROUNDED, compare_calls
from tf_retracing.fix.verify.evidence import Claim, Different, Evidence, Runs, Same, Unknown, combined
from tf_retracing.fix.verify.files import compare_files
from tf_retracing.fix.verify.text import Text, compare_text

# A run is clearly slower than another if it takes so many times the CPU time, and so many seconds more.
SLOWER, SLOWER_SECONDS = 1.25, 0.2


class Verdict(enum.Enum):
    VERIFIED = "verified"
    NOT_VERIFIED = "not-verified"
    REJECTED = "rejected"


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str = ""
    evidence: Evidence | None = None


def rule_on_meaning(runs: Runs, claim: Claim) -> Ruling:
    """Without `runs.again`, only VERIFIED is final: the program may differ as much from itself."""
    before, after, again = runs
    if again and again.failure:
        return Ruling(Verdict.NOT_VERIFIED, f"Run again without the edit, the program {again.failure}")
    if after.failure:
        return Ruling(Verdict.REJECTED, f"The program {after.failure}")
    if before.is_cut != after.is_cut:
        return Ruling(Verdict.REJECTED, "The program made a different number of calls.")
    match evidence := compare(runs, claim):
        case Different(where):
            return Ruling(Verdict.REJECTED, f"It changed a result: {where}.", evidence)
        case Unknown(why):
            return Ruling(Verdict.NOT_VERIFIED, f"{why}.", evidence)
    return Ruling(Verdict.VERIFIED, "", evidence)


def compare(runs: Runs, claim: Claim) -> Evidence:
    calls = compare_calls(runs, claim)
    if not isinstance(calls, Same):
        return calls
    is_rounded = calls.compared.pop(ROUNDED, 0) > 0 or bool(calls.left_out)
    pieces: list[Evidence] = [calls]
    for place, name in (("its output", "stdout"), ("its standard error", "stderr")):
        before, after = (Text(getattr(run, name), run) for run in (runs.before, runs.after))
        again = Text(getattr(runs.again, name), runs.again) if runs.again else None
        pieces.append(compare_text(place, before, after, again, claim, is_rounded=is_rounded))
    return combined([*pieces, compare_files(runs, claim, is_rounded=is_rounded)])


def objection_to_time(before: Sequence[Trial], after: Sequence[Trial], claim: Claim) -> str | None:
    """The best run with the edit is set against the worst without, so more runs can only clear it."""
    old, new = max(run.cpu_seconds for run in before), min(run.cpu_seconds for run in after)
    if claim.must_win and before[0].has_gpu:  # XLA's gain is on the GPU, where CPU time doesn't show it.
        return None
    if new > old if claim.must_win else is_clearly_slower(new, old):
        return f"It took more CPU time: {new:.2f} s against {old:.2f} s."
    return None


def is_clearly_slower(cpu_seconds: float, other: float) -> bool:
    return cpu_seconds > SLOWER * other + SLOWER_SECONDS
