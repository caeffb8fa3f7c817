"""Tries edits on a program until no curable finding is left."""

import enum
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from tf_retracing.explain.finding import Finding
from tf_retracing.fix.edits import Candidate, candidates_for
from tf_retracing.fix.problem import NoEditError, Problem
from tf_retracing.fix.same_output import printed_difference
from tf_retracing.fix.same_values import first_difference
from tf_retracing.fix.source import Project
from tf_retracing.fix.trial import Runner, Sources, Trial

MAX_TRIES = 5  # For each approach to a finding.
MAX_HIDDEN = 2  # Faults of one function that may lie behind its first.
# A run is clearly slower than another if it takes so many times as long, and so many seconds more.
SLOWER, SLOWER_SECONDS = 1.25, 0.2


class Verdict(enum.Enum):
    VERIFIED = "verified"
    NOT_VERIFIED = "not-verified"
    REJECTED = "rejected"


class Attempt(NamedTuple):
    description: str
    verdict: Verdict
    reason: str
    before: Trial
    after: Trial


@dataclass
class Outcome:
    """What came of one finding."""

    finding: Finding
    chosen: Attempt | None = None  # Verified, or else one that nothing speaks against.
    others: list[Attempt] = field(default_factory=list)
    why_no_edit: str | None = None

    @property
    def cure(self) -> Attempt | None:
        return self.chosen if self.chosen and self.chosen.verdict is Verdict.VERIFIED else None


class Search:
    def __init__(self, runner: Runner, project: Project) -> None:
        self._runner, self._project = runner, project
        self._trials: dict[object, Trial] = {}

    def cure_all(self, first: Trial) -> list[Outcome]:
        """Each edit is made on top of those before it, and is compared with the program as it then stood."""
        # Lines move as edits are made, and the user knows them as they are in the file.
        as_first_seen = {problem.identity: problem.finding for problem in first.problems}
        current, outcomes, seen = first, [], set()
        while problem := next((each for each in current.problems if each.identity not in seen), None):
            seen.add(problem.identity)
            outcome = self._cure(current, problem, MAX_HIDDEN)
            outcomes.append(replace(outcome, finding=as_first_seen.get(problem.identity, problem.finding)))
            current = outcome.cure.after if outcome.cure else current
        return outcomes

    def _cure(self, before: Trial, problem: Problem, hidden: int) -> Outcome:
        try:
            candidates = candidates_for(problem, self._project.at(before.sources))
        except NoEditError as reason:
            return Outcome(problem.finding, why_no_edit=str(reason))
        attempts, settled, tries = [], set(), Counter[str]()
        for candidate in candidates:
            if candidate.approach not in settled and tries[candidate.approach] < MAX_TRIES:
                tries[candidate.approach] += 1
                attempts.append(attempt := self._attempt(before, problem, candidate, hidden))
                if attempt.verdict is not Verdict.REJECTED:
                    settled.add(candidate.approach)
        chosen = _choose(attempts)
        others = [each for each in attempts if not (chosen and each.after.sources == chosen.after.sources)]
        return Outcome(problem.finding, chosen, others, None if chosen else "No edit that was tried held up.")

    def _attempt(self, before: Trial, problem: Problem, candidate: Candidate, hidden: int) -> Attempt:
        sources = {**before.sources, **candidate.sources}
        after = self._run(sources, candidate.description)
        reference = before
        if candidate.newly_traced and not after.failure:
            reference = self._run_again(before, candidate, "without that decorator, to see what it returned")
        attempt = partial(Attempt, candidate.description, before=reference, after=after)
        if after.failure:
            rejection = Verdict.REJECTED, f"The program {after.failure}"
            return attempt(*(_fails_by_itself(self._run_again(before)) or rejection))
        if left := [each for each in after.problems if each.identity == problem.identity]:
            return attempt(Verdict.REJECTED, _still(left[0].finding))
        if objection := self._compare(before, reference, after, candidate):
            return attempt(*objection)
        verified = attempt(Verdict.VERIFIED, "")
        known = {each.identity for each in before.problems}
        while uncovered := [each for each in verified.after.problems if each.identity not in known]:
            further = self._cure(verified.after, uncovered[0], hidden - 1).cure if hidden else None
            if further is None:
                return attempt(Verdict.REJECTED, _still(uncovered[0].finding))
            description = f"{verified.description}; {further.description}"
            verified = verified._replace(description=description, after=further.after)
        return self._judge_gain(verified, candidate)

    def _compare(
        self, before: Trial, reference: Trial, after: Trial, candidate: Candidate
    ) -> tuple[Verdict, str] | None:
        """A second run without the edit is needed only to tell whose fault a difference is."""
        if reference.is_cut != after.is_cut:
            return Verdict.REJECTED, "The program made a different number of calls."
        difference = first_difference(reference, after, dtypes_may_differ=candidate.changes_dtypes)
        if difference or printed_difference(reference, after):
            again = self._run_again(before, candidate if candidate.newly_traced else None)
            if objection := _fails_by_itself(again):
                return objection
            if own := first_difference(reference, again):
                return Verdict.NOT_VERIFIED, f"Two runs without the edit already differ: {own.text}."
            if difference and difference.is_random:
                return Verdict.NOT_VERIFIED, (
                    "Random operations draw other numbers in one graph than in many, "
                    f"so results can't be compared: {difference.text}."
                )
            if text := difference.text if difference else printed_difference(reference, after, again):
                return Verdict.REJECTED, f"It changed a result: {text}."
        affected = [call for call in after.calls if call.function == candidate.affects]
        if not affected:
            return Verdict.NOT_VERIFIED, "No call of it was made eagerly, so its results couldn't be read."
        if unread := [value for call in affected for value in call.returned if value.digest is None]:
            return Verdict.NOT_VERIFIED, f"It returns a {unread[0].dtype}, which can't be compared."
        return None

    def _judge_gain(self, attempt: Attempt, candidate: Candidate) -> Attempt:
        before, after = attempt.before, attempt.after
        if after.traces + after.xla_compiles >= before.traces + before.xla_compiles:
            return attempt._replace(verdict=Verdict.REJECTED, reason="It traced and compiled no less.")

        def loses(trial: Trial) -> bool:
            return trial.seconds > before.seconds if candidate.must_win else _is_slower(trial, before)

        if loses(after):  # One slow run may be the machine's doing.
            again = self._runner.run(after.sources, "the same edit, to time it again")
            if again.failure or loses(again):
                reason = f"It was slower: {after.seconds:.2f} s against {before.seconds:.2f} s."
                return attempt._replace(verdict=Verdict.REJECTED, reason=reason)
            return attempt._replace(after=replace(after, seconds=again.seconds))
        return attempt

    def _run_again(self, before: Trial, undone: Candidate | None = None, purpose: str | None = None) -> Trial:
        purpose = purpose or "without the edit again, to see whether the program repeats itself"
        sources = {**before.sources, **(undone.sources if undone else {})}
        return self._run(sources, purpose, undone.newly_traced if undone else None, key=purpose)

    def _run(self, sources: Sources, purpose: str, eager: str | None = None, key: str = "") -> Trial:
        identity = frozenset(sources.items()), eager, key
        if identity not in self._trials:
            self._trials[identity] = self._runner.run(sources, purpose, eager=eager)
        return self._trials[identity]


def _choose(attempts: list[Attempt]) -> Attempt | None:
    """They come simplest first."""
    verified = [each for each in attempts if each.verdict is Verdict.VERIFIED]
    quick = [each for each in verified if not any(_is_slower(each.after, other.after) for other in verified)]
    return next(iter(quick or [each for each in attempts if each.verdict is Verdict.NOT_VERIFIED]), None)


def _fails_by_itself(again: Trial) -> tuple[Verdict, str] | None:
    if again.failure is None:
        return None
    return Verdict.NOT_VERIFIED, f"Run again without the edit, the program {again.failure}"


def _is_slower(trial: Trial, other: Trial) -> bool:
    return trial.seconds > SLOWER * other.seconds + SLOWER_SECONDS


def _still(finding: Finding) -> str:
    argument = f" in {finding.argument}" if finding.argument else ""
    return f"It left a finding on {finding.function}: {finding.cause}{argument}."
