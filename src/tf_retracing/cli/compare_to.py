"""`tf-retracing run --compare-to`: measure cases in pairs with a commit or another environment."""

import argparse
import sys
from collections.abc import Mapping
from dataclasses import replace

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.commits import commit_of
from tf_retracing.bench.compare.judge import unsettled_changes
from tf_retracing.bench.measure.other import OtherCommit, OtherPython, other_side
from tf_retracing.bench.measure.sampling import SamplingBudget, UnsettledFigure
from tf_retracing.bench.measure.session import Measurement, Session
from tf_retracing.bench.measure.side import Side
from tf_retracing.bench.metrics import SAMPLED
from tf_retracing.bench.results import CaseResult, ResultKey
from tf_retracing.cli import verdicts
from tf_retracing.cli.outputs import show
from tf_retracing.errors import UsageError
from tf_retracing.explain.render import printable

# Each case's budget for extra samples. An unsettled case gets BUDGET_ROUNDS even if they take longer than
# BUDGET_SECONDS.
BUDGET_SECONDS = 60
BUDGET_ROUNDS = 8


def run(args: argparse.Namespace, session: Session, sizes: Mapping[CaseInfo, int]) -> int:
    """Measure each case on both sides, print the comparison, and return the exit status."""
    with (
        other_side(args.compare_to, list(sizes), whole_machine=args.whole_machine) as other,
        Side(other.setup) as before,
        Side(other.own_setup) as after,
    ):
        both_sides = _TwoSidedRun(args, session, other, before, after)
        copies = both_sides.start(list(sizes))
        rows = len(SAMPLED) * sum(len(case.variants) - len(case.baselines) for case in sizes)
        try:
            for case, size in sizes.items():
                both_sides.measure(copies[case], size, rows)
        except KeyboardInterrupt:  # The finished cases are still reported.
            if both_sides.results[after]:
                both_sides.deliver()
            raise
        return both_sides.deliver()


class _TwoSidedRun:
    """Measures cases on the other side (before) and on this one (after), and collects the results."""

    def __init__(
        self,
        args: argparse.Namespace,
        session: Session,
        other: OtherPython | OtherCommit,
        before: Side,
        after: Side,
    ) -> None:
        self._args, self._session, self._other = args, session, other
        self._before, self._after = before, after
        own_name = "the working tree" if isinstance(other, OtherCommit) else "this environment"
        self._names = {before: args.compare_to, after: own_name}
        self._commits = {before: other.commit, after: commit_of("HEAD") or ""}
        self._notes: list[str] = []
        self.results: dict[Side, dict[ResultKey, CaseResult]] = {before: {}, after: {}}

    def start(self, cases: list[CaseInfo]) -> dict[CaseInfo, dict[Side, CaseInfo]]:
        """Start both sides, and return their copies of each case. Raise UsageError if one won't import."""
        self._session.progress("Starting TensorFlow on both sides")
        for side, name in self._names.items():
            self._session.start(side, name)
        copies = {case: {self._before: self._other.copy_of(case), self._after: case} for case in cases}
        for case in cases:
            for side in (self._after, self._before):
                if not (error := self._session.why_not_loaded(side, copies[case][side])):
                    continue
                message = f"{case.path.name} can't be imported in {self._names[side]}: {error}"
                if side is self._after or not self._other.lacks(case):
                    raise UsageError(printable(message))
                self._notes.append(f"{message}. It counts as new.")
                del copies[case][side]
        return copies

    def measure(self, copies: dict[Side, CaseInfo], size: int, rows: int) -> None:
        """Count and time one case.

        `rows` is the number of sampled figures in the whole comparison, for the Bonferroni correction.
        """
        case = copies[self._after]
        measurement = Measurement(self._session, copies, size, self._args.workload)

        def result(side: Side) -> CaseResult:
            # Both sides get one fingerprint, so that an edit of the case's own file is still compared.
            return replace(measurement.result(side), fingerprint=case.fingerprint, commit=self._commits[side])

        def unsettled() -> list[UnsettledFigure]:
            rule = verdicts.policy(self._args)
            changes = unsettled_changes(result(self._before), result(self._after), rule, rows)
            return [
                UnsettledFigure(entry, change.metric, change.looks_worse(rule))
                for change in changes
                for entry in measurement.entries_of(change.variant)
            ]

        measurement.count()
        if self._before in copies:
            self._check_sides(measurement, copies)
        measurement.time(
            SamplingBudget(BUDGET_SECONDS, BUDGET_ROUNDS, unsettled) if len(copies) > 1 else None
        )
        if self._args.instructions:
            measurement.count_instructions()
        for side in copies:
            self.results[side][result(side).key] = result(side)
            for variant, error in measurement.errors(side).items():
                failure = f"tf-retracing: {case.name}.{variant} failed in {self._names[side]}: {error}"
                show(printable(failure), sys.stderr)

    def _check_sides(self, measurement: Measurement, copies: dict[Side, CaseInfo]) -> None:
        """Check, after counting, that the two sides can be compared, and add a note for each caveat.

        Raise UsageError if the case never ran on the other side, or if both sides import the same copy
        of the project, which would hide any change.
        """
        old, new = copies[self._before], copies[self._after]
        name, errors = self._names[self._before], measurement.errors(self._before)
        if _never_ran(measurement, self._before):
            error = next(iter(errors.values()))
            raise UsageError(
                printable(f"{new.name} fails in {name}, so there is nothing to compare: {error}")
            )
        if not _never_ran(measurement, self._after):
            self._notes += self._other.check_imports(new, measurement.imported(self._after))
        if old.fingerprint != new.fingerprint:
            self._notes.append(f"{new.path.name} itself differs, and each side ran its own.")

    def deliver(self) -> int:
        """Print the comparison of the cases measured so far, and return the exit status."""
        names = self._names[self._before], self._names[self._after]
        sides = self.results[self._before], self.results[self._after]
        return verdicts.deliver(names, sides, self._args, self._notes)


def _never_ran(measurement: Measurement, side: Side) -> bool:
    states = {cell.state for cell in measurement.result(side).cells.values()}
    return "failed" in states and "measured" not in states
