"""Tries edits on a program, to cure each of its findings. An edit cures a finding if it makes it go away."""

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
from tf_retracing.fix.verify.verdict import Ruling, Verdict, is_clearly_slower, rule_on_results, why_too_slow

# The most forms of an edit that are tried for one finding. The limit applies separately to the edits that
# keep XLA and to those that drop it, and to each set of arguments that an edit leaves alone.
MAX_TRIES = 7
MAX_HIDDEN = 2  # Curing one fault can uncover another. This is how many levels deep those are cured.
# A finding isn't worth a run if it costs less than this share of the time, and holds less than this memory.
NEGLIGIBLE_SHARE, NEGLIGIBLE_BYTES = 0.01, 20_000_000
_SEEDED = (
    "No run has to repeat the random numbers of an earlier one. Under a seed, each new graph restarts the "
    "sequence, so one shared graph draws other numbers."
)
_UNTIMED = "The program is no slower on your GPU without XLA. Only CPU time was measured."


class Attempt(NamedTuple):
    """An edit that was tried, with the runs before and after it and the ruling on them."""

    description: str
    ruling: Ruling
    assumptions: tuple[str, ...]  # Empty for a safe edit.
    before: Trial
    after: Trial
    stops: tuple[str, ...] = ()  # A sentence for each progress bar or trace `print` that the edit removes.

    @property
    def is_verified(self) -> bool:
        """Return whether the edit passed its trial."""
        return self.ruling.verdict is Verdict.VERIFIED

    def rejected(self, reason: str) -> "Attempt":
        """Return a copy of this attempt that is rejected for a reason."""
        return self._replace(ruling=Ruling(Verdict.REJECTED, reason))


@dataclass
class Outcome:
    """What `fix` did about one finding."""

    finding: Finding
    chosen: Attempt | None = None  # The best verified edit, or else one that wasn't rejected.
    others: list[Attempt] = field(default_factory=list)
    why_no_edit: str | None = None
    cure: Attempt | None = None  # The chosen edit, if it goes into the diff.


class Search:
    """Decides which edits to try, and which to take. A run's result is reused wherever it is needed again."""

    def __init__(self, runner: Runner, project: Project, *, takes_unsafe: bool) -> None:
        self._runner, self._project, self._takes_unsafe = runner, project, takes_unsafe
        self._trials: dict[object, Trial] = {}

    def cure_all(self, first: Trial) -> list[Outcome]:
        """Try to cure each finding in turn. Each edit is made on top of those taken before it."""
        # Edits move lines, so each finding is reported with the line numbers of the unedited file.
        as_first_seen = {problem.identity: problem.finding for problem in first.problems}
        current, outcomes, seen = first, [], set()
        while problem := next((found for found in current.problems if found.identity not in seen), None):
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

    def _cure(self, before: Trial, problem: Problem, depth: int) -> Outcome:
        """Try the edits for one problem. `depth` is how many levels of uncovered faults may be cured too."""
        try:
            candidates = candidates_for(problem, replace(self._project, edited=before.sources))
        except NoEditError as reason:
            return Outcome(problem.finding, why_no_edit=str(reason))
        attempts: list[Attempt] = []
        # There are two approaches: keeping XLA, and dropping it, which is when an edit must be faster.
        # An approach is settled, and gets no more tries, once one of its edits isn't rejected.
        settled: set[bool] = set()
        tries = Counter[object]()
        for candidate in candidates:
            approach = candidate.criteria.must_be_faster
            if approach in settled or tries[approach, candidate.untouched] == MAX_TRIES:
                continue
            tries[approach, candidate.untouched] += 1
            attempts.append(attempt := self._attempt(before, problem, candidate, depth))
            if attempt.ruling.verdict is not Verdict.REJECTED:
                settled.add(approach)
            elif isinstance(evidence := attempt.ruling.evidence, Different) and evidence.is_side_effect:
                break  # Any edit that saves the traces would lose that side effect too.
        chosen = _choose(attempts)
        others = [tried for tried in attempts if not (chosen and tried.after.sources == chosen.after.sources)]
        return Outcome(
            problem.finding, chosen, others, None if chosen else "Every edit that was tried was rejected."
        )

    def _attempt(self, before: Trial, problem: Problem, candidate: Candidate, depth: int) -> Attempt:
        """Run one edit, and check that it cures the problem, keeps the results and isn't slower."""
        probed = candidate.criteria.function if candidate.relaxes_shapes else None
        after = self._run({**before.sources, **candidate.sources}, candidate.description, probed=probed)
        assumptions = _all_assumptions(candidate, before, after)
        attempt = Attempt(
            candidate.description, Ruling(Verdict.VERIFIED), assumptions, before, after, candidate.stops
        )
        remaining = [
            other for other in _problems_left(after, candidate) if other.identity == problem.identity
        ]
        if remaining and not after.failure:
            return attempt.rejected(_not_cured(remaining[0].finding))
        attempt = self._with_ruling(attempt, candidate)
        if attempt.is_verified:
            attempt = self._with_hidden_faults_cured(attempt, candidate, before, depth)
        return self._with_cost_judged(attempt, candidate) if attempt.is_verified else attempt

    def _with_ruling(self, attempt: Attempt, candidate: Candidate) -> Attempt:
        """Compare the runs with and without an edit. If they differ, make a control run and compare again."""
        after, sources, eager = attempt.after, attempt.before.sources, None
        if candidate.newly_traced and not after.failure:
            # Calls of a plain function aren't logged, so the baseline runs the new tf.function eagerly.
            sources, eager = after.sources, candidate.newly_traced
            baseline = self._run(sources, "without that decorator, to see what it returned", eager=eager)
            attempt = attempt._replace(before=replace(baseline, sources=attempt.before.sources))
        ruling = rule_on_results(Runs(attempt.before, after), candidate.criteria)
        if ruling.verdict is not Verdict.VERIFIED:
            purpose = "without the edit again, to see how much the program differs from itself"
            control = self._run(sources, purpose, eager=eager, is_disturbed=True)
            ruling = rule_on_results(Runs(attempt.before, after, control), candidate.criteria)
        return attempt._replace(ruling=ruling)

    def _with_hidden_faults_cured(
        self, attempt: Attempt, candidate: Candidate, before: Trial, depth: int
    ) -> Attempt:
        """Extend an edit to cure the faults that it uncovers, or reject it if one can't be cured."""
        known = {problem.identity for problem in before.problems}
        while uncovered := [
            new for new in _problems_left(attempt.after, candidate) if new.identity not in known
        ]:
            further = self._cure(attempt.after, uncovered[0], depth - 1).chosen if depth else None
            if not (further and further.is_verified):
                return attempt.rejected(_not_cured(uncovered[0].finding))
            attempt = attempt._replace(
                description=f"{attempt.description}; {further.description}",
                assumptions=tuple(dict.fromkeys(attempt.assumptions + further.assumptions)),
                after=further.after,
                stops=tuple(dict.fromkeys(attempt.stops + further.stops)),
            )
        return attempt

    def _with_cost_judged(self, attempt: Attempt, candidate: Candidate) -> Attempt:
        """Reject an edit that builds no fewer graphs, or that is too slow.

        One slow run may be the machine's fault, so both versions are timed again before an edit is rejected.
        """
        before, after = [attempt.before], [attempt.after]
        if after[0].traces + after[0].xla_compiles >= before[0].traces + before[0].xla_compiles:
            return attempt.rejected("It didn't reduce the number of traces and XLA compilations.")
        objection = why_too_slow(before, after, candidate.criteria)
        for runs, purpose in ((after, "with the edit, to time it"), (before, "without the edit, to time it")):
            if objection:
                again = self._runner.run(runs[0].sources, purpose)
                runs += [] if again.failure else [again]
                objection = why_too_slow(before, after, candidate.criteria)
        if objection:
            return attempt.rejected(objection)
        return attempt._replace(after=min(after, key=lambda run: run.cpu_seconds))

    def _run(self, sources: Sources, purpose: str, **options: str | bool | None) -> Trial:
        key = frozenset(sources.items()), frozenset(item for item in options.items() if item[1])
        if key not in self._trials:
            self._trials[key] = self._runner.run(sources, purpose, **options)
        return self._trials[key]


def _all_assumptions(candidate: Candidate, before: Trial, after: Trial) -> tuple[str, ...]:
    """Return an edit's assumptions, including those that only its runs can show."""
    assumptions = candidate.assumptions
    if candidate.relaxes_shapes and not after.probes:
        assumptions += ("The function can be traced for any shape. The trial couldn't check that.",)
    assumptions += tuple(dict.fromkeys(f"{limit}." for probe in after.probes for limit in probe.limits))
    affected = (call for call in before.calls if call.function == candidate.criteria.function)
    if any(call.draws_noise or call.is_random for call in affected):
        assumptions = (_SEEDED, *assumptions)
    if candidate.criteria.must_be_faster and before.has_gpu:
        assumptions += (_UNTIMED,)
    return assumptions


def _problems_left(run: Trial, candidate: Candidate) -> list[Problem]:
    """Return a run's problems, apart from those of the arguments that the edit leaves alone."""
    return [problem for problem in run.problems if problem.finding.argument not in candidate.untouched]


def _untried_advice(problem: Problem) -> str:
    """Return the part of a finding's advice that wasn't tried, for when every edit has been rejected."""
    sentences = ["The usual remedy was tried and rejected, for the reasons above."]
    sentences += [action.words for action in problem.remedy.only(ByHand)]
    if problem.remedy.only(DropXla):
        sentences.append("Padding the inputs to a few fixed sizes wasn't tried.")
    return " ".join(sentences)


def _too_cheap(problem: Problem, run: Trial) -> Outcome | None:
    """Return an outcome with no edit if a finding costs too little to be worth a run."""
    finding = problem.finding
    is_measured = problem.fault and not finding.is_lower_bound and not run.is_cut
    is_cheap = finding.seconds < NEGLIGIBLE_SHARE * run.seconds and finding.memory_bytes < NEGLIGIBLE_BYTES
    if is_measured and is_cheap:
        cost = f"{finding.seconds:.2f} s of {run.seconds:.1f} s"
        return Outcome(finding, why_no_edit=f"It costs next to nothing, {cost}, so no run was spent on it.")
    return None


def _choose(attempts: list[Attempt]) -> Attempt | None:
    """Return the simplest verified edit that isn't clearly slower than another, preferring safe ones.

    The simplest edit is the earliest in `attempts`. With a GPU, CPU time is ignored. If no edit is verified,
    return the first that wasn't rejected.
    """
    verified = [attempt for attempt in attempts if attempt.is_verified]
    verified = [attempt for attempt in verified if not attempt.assumptions] or verified
    best = min((attempt.after.cpu_seconds for attempt in verified), default=0)
    for attempt in verified:
        if attempt.after.has_gpu or not is_clearly_slower(attempt.after.cpu_seconds, best):
            return attempt
    return next((attempt for attempt in attempts if attempt.ruling.verdict is Verdict.NOT_VERIFIED), None)


def _not_cured(finding: Finding) -> str:
    argument = f" in {finding.argument}" if finding.argument else ""
    return f"It left a finding on {finding.function}: {finding.cause}{argument}."
