"""Tries edits on a program until no curable finding is left."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tf_retracing.explain.finding import Finding
from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import ByHand, DropXla
from tf_retracing.fix.edits import Candidate, candidates_for
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.runner import Runner
from tf_retracing.fix.source import Project
from tf_retracing.fix.trial import Sources, Trial
from tf_retracing.fix.verify.evidence import Different, Runs
from tf_retracing.fix.verify.verdict import (
    Ruling,
    Verdict,
    is_clearly_slower,
    objection_to_time,
    rule_on_meaning,
)

MAX_TRIES = 7  # For each approach to a finding.
MAX_HIDDEN = 2  # Faults of one function that may lie behind its first.
# A finding isn't worth a run if it costs less than this share of the time, and holds less than this memory.
NEGLIGIBLE_SHARE, NEGLIGIBLE_BYTES = 0.01, 20_000_000
_SEEDED = (
    "No run has to repeat the random numbers of an earlier one. Under a seed, each new graph starts them "
    "afresh, and one graph doesn't."
)
_UNTIMED = "The program is no slower on your GPU without XLA. Only CPU time was measured."


class Attempt(NamedTuple):
    description: str
    ruling: Ruling
    assumptions: tuple[str, ...]  # Empty for a safe edit.
    before: Trial
    after: Trial
    stops: tuple[str, ...] = ()

    @property
    def is_verified(self) -> bool:
        return self.ruling.verdict is Verdict.VERIFIED

    def rejected(self, reason: str) -> "Attempt":
        return self._replace(ruling=Ruling(Verdict.REJECTED, reason))


@dataclass
class Outcome:
    """What came of one finding."""

    finding: Finding
    chosen: Attempt | None = None  # Verified, or else one that nothing speaks against.
    others: list[Attempt] = field(default_factory=list)
    why_no_edit: str | None = None
    cure: Attempt | None = None  # The chosen edit, if it goes into the diff.


class Search:
    def __init__(self, runner: Runner, project: Project, *, takes_unsafe: bool) -> None:
        self._runner, self._project, self._takes_unsafe = runner, project, takes_unsafe
        self._trials: dict[object, Trial] = {}

    def cure_all(self, first: Trial) -> list[Outcome]:
        """Each edit is made on top of those before it, and is compared with the program as it then stood."""
        # Lines move as edits are made, and the user knows them as they are in the file.
        as_first_seen = {problem.identity: problem.finding for problem in first.problems}
        current, outcomes, seen = first, [], set()
        while problem := next((each for each in current.problems if each.identity not in seen), None):
            seen.add(problem.identity)
            outcome = _too_cheap(problem, current) or self._cure(current, problem, MAX_HIDDEN)
            chosen = outcome.chosen
            if chosen and chosen.is_verified and (self._takes_unsafe or not chosen.assumptions):
                outcome.cure, current = chosen, chosen.after
            finding = as_first_seen.get(problem.identity, problem.finding)
            if outcome.others and not chosen:
                finding = replace(finding, fix=_untried_advice(problem))
            outcomes.append(replace(outcome, finding=finding))
        return outcomes

    def _cure(self, before: Trial, problem: Problem, hidden: int) -> Outcome:
        try:
            candidates = candidates_for(problem, self._project.at(before.sources))
        except NoEditError as reason:
            return Outcome(problem.finding, why_no_edit=str(reason))
        attempts: list[Attempt] = []
        # There are two approaches, with XLA and without. One edit of each that holds up is enough.
        held: set[bool] = set()
        tries = Counter[object]()
        for candidate in candidates:
            approach = candidate.claim.must_win
            if approach in held or tries[approach, candidate.leaves] == MAX_TRIES:
                continue
            tries[approach, candidate.leaves] += 1
            attempts.append(attempt := self._attempt(before, problem, candidate, hidden))
            if attempt.ruling.verdict is not Verdict.REJECTED:
                held.add(approach)
            elif isinstance(evidence := attempt.ruling.evidence, Different) and evidence.is_side_effect:
                break  # Any edit that saves the traces would lose it too.
        chosen = _choose(attempts)
        others = [each for each in attempts if not (chosen and each.after.sources == chosen.after.sources)]
        return Outcome(problem.finding, chosen, others, None if chosen else "No edit that was tried held up.")

    def _attempt(self, before: Trial, problem: Problem, candidate: Candidate, hidden: int) -> Attempt:
        probed = candidate.claim.affects if candidate.relaxes_shapes else None
        after = self._run({**before.sources, **candidate.sources}, candidate.description, probed=probed)
        assumptions = candidate.assumptions
        if probed and not after.probes:
            assumptions += ("It can be traced for any shape, which couldn't be tried.",)
        assumptions += tuple(dict.fromkeys(f"{limit}." for probe in after.probes for limit in probe.limits))
        affected = (call for call in before.calls if call.function == candidate.claim.affects)
        if any(call.draws_noise or call.is_random for call in affected):
            assumptions = (_SEEDED, *assumptions)
        if candidate.claim.must_win and before.has_gpu:
            assumptions += (_UNTIMED,)
        attempt = Attempt(
            candidate.description, Ruling(Verdict.VERIFIED), assumptions, before, after, candidate.stops
        )
        left = [
            other
            for other in after.problems
            if other.identity == problem.identity and other.finding.argument not in candidate.leaves
        ]
        if left and not after.failure:
            return attempt.rejected(_still(left[0].finding))
        attempt = self._with_ruling(attempt, candidate)
        if attempt.is_verified:
            attempt = self._with_hidden_faults_cured(attempt, before, hidden, candidate.leaves)
        return self._with_cost_judged(attempt, candidate) if attempt.is_verified else attempt

    def _with_ruling(self, attempt: Attempt, candidate: Candidate) -> Attempt:
        after, sources, eager = attempt.after, attempt.before.sources, None
        if candidate.newly_traced and not after.failure:
            sources, eager = after.sources, candidate.newly_traced
            undone = self._run(sources, "without that decorator, to see what it returned", eager=eager)
            attempt = attempt._replace(before=replace(undone, sources=attempt.before.sources))
        ruling = rule_on_meaning(Runs(attempt.before, after), candidate.claim)
        if ruling.verdict is not Verdict.VERIFIED:
            purpose = "without the edit again, to see how much the program differs from itself"
            again = self._run(sources, purpose, eager=eager, is_disturbed=True)
            ruling = rule_on_meaning(Runs(attempt.before, after, again), candidate.claim)
        return attempt._replace(ruling=ruling)

    def _with_hidden_faults_cured(
        self, attempt: Attempt, before: Trial, hidden: int, leaves: frozenset[str]
    ) -> Attempt:
        known = {problem.identity for problem in before.problems}
        while uncovered := [
            problem
            for problem in attempt.after.problems
            if problem.identity not in known and problem.finding.argument not in leaves
        ]:
            further = self._cure(attempt.after, uncovered[0], hidden - 1).chosen if hidden else None
            if not (further and further.is_verified):
                return attempt.rejected(_still(uncovered[0].finding))
            attempt = attempt._replace(
                description=f"{attempt.description}; {further.description}",
                assumptions=tuple(dict.fromkeys(attempt.assumptions + further.assumptions)),
                after=further.after,
                stops=tuple(dict.fromkeys(attempt.stops + further.stops)),
            )
        return attempt

    def _with_cost_judged(self, attempt: Attempt, candidate: Candidate) -> Attempt:
        """One slow run may be the machine's doing, so each side gets a second before an edit loses."""
        before, after = [attempt.before], [attempt.after]
        if after[0].traces + after[0].xla_compiles >= before[0].traces + before[0].xla_compiles:
            return attempt.rejected("It traced and compiled no less.")
        objection = objection_to_time(before, after, candidate.claim)
        for runs, purpose in (
            (after, "the same edit, to time it again"),
            (before, "without it, to time that again"),
        ):
            if objection:
                again = self._runner.run(runs[0].sources, purpose)
                runs += [] if again.failure else [again]
                objection = objection_to_time(before, after, candidate.claim)
        if objection:
            return attempt.rejected(objection)
        return attempt._replace(after=min(after, key=lambda run: run.cpu_seconds))

    def _run(self, sources: Sources, purpose: str, **options: str | bool | None) -> Trial:
        key = frozenset(sources.items()), frozenset(item for item in options.items() if item[1])
        if key not in self._trials:
            self._trials[key] = self._runner.run(sources, purpose, **options)
        return self._trials[key]


def _untried_advice(problem: Problem) -> str:
    """Return what is left of a finding's advice once every edit that follows it has been rejected."""
    sentences = ["The usual remedy was tried, and didn't hold. The reasons above say what stands in its way."]
    sentences += [action.words for action in problem.remedy.only(ByHand)]
    if problem.remedy.only(DropXla):
        sentences.append("Padding the inputs to a few fixed sizes wasn't tried.")
    return " ".join(sentences)


def _too_cheap(problem: Problem, run: Trial) -> Outcome | None:
    finding = problem.finding
    is_measured = problem.fault and not finding.is_lower_bound and not run.is_cut
    if (
        is_measured
        and finding.seconds < NEGLIGIBLE_SHARE * run.seconds
        and finding.memory_bytes < NEGLIGIBLE_BYTES
    ):
        cost = f"{finding.seconds:.2f} s of {run.seconds:.1f} s"
        return Outcome(finding, why_no_edit=f"It costs next to nothing, {cost}, so no run was spent on it.")
    return None


def _choose(attempts: list[Attempt]) -> Attempt | None:
    """A safe one if there is any, and the simplest that isn't clearly slower than another."""
    verified = [each for each in attempts if each.is_verified]
    verified = [each for each in verified if not each.assumptions] or verified
    best = min((each.after.cpu_seconds for each in verified), default=0)
    quick = [
        attempt
        for attempt in verified
        if attempt.after.has_gpu or not is_clearly_slower(attempt.after.cpu_seconds, best)
    ]
    return next(
        iter(quick or [each for each in attempts if each.ruling.verdict is Verdict.NOT_VERIFIED]), None
    )


def _still(finding: Finding) -> str:
    argument = f" in {finding.argument}" if finding.argument else ""
    return f"It left a finding on {finding.function}: {finding.cause}{argument}."
