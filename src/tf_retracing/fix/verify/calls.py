"""Compares what the calls of two runs returned and changed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Claim,
    Different,
    Evidence,
    Runs,
    Same,
    Unknown,
    combined,
    left_out,
    same,
)
from tf_retracing.fix.verify.values import Mismatch, distance, mismatch
from tf_retracing.recording.calls import Call, Value

FIRM_CALLS = 20  # So many calls, or half of them, must agree before rounding has grown too large to tell.
ROUNDED = "value that differs by rounding"
_NOISE = "values that differ as much between two runs without the edit"
_LOOKAHEAD = 4  # Rounding grows at its own pace in each run, so a few later calls count as well.
Key = tuple[str, int]  # A function, and a place among its calls.


def compare_calls(runs: Runs, claim: Claim) -> Evidence:
    return combined(_Comparison(runs, claim).pieces())


class _Comparison:
    def __init__(self, runs: Runs, claim: Claim) -> None:
        self._runs, self._claim = runs, claim
        self._is_unordered = runs.before.is_concurrent or runs.after.is_concurrent
        self._old, self._new, self._again = (self._keyed(run.calls if run else ()) for run in runs)
        self._drift: dict[tuple[str, str], float] = defaultdict(float)  # By function and value, so far.
        self._is_adrift = False  # Whether some result has been lost in noise.
        self._is_random = False

    def pieces(self) -> Iterator[Evidence]:
        firm = racing = 0
        racers = self._racing_functions()
        for key, was in self._old.items():
            if key not in self._new:
                yield self._unmatched(key, in_second_run=key in self._again)
            elif was.function in racers:
                racing += was.function == self._claim.affects
                yield left_out("calls whose results depend on the order of threads")
            else:
                evidence, is_firm = self._call(key, was, self._new[key])
                firm += is_firm and was.function == self._claim.affects
                yield evidence
        for key in self._new.keys() - self._old.keys():
            yield self._unmatched(key, in_second_run=key not in self._again)
        yield (last_states := combined(self._last_states()))
        # What threads did to their shared variables shows only at the end.
        has_firm_end = isinstance(last_states, Same) and not last_states.left_out
        yield self._enough(firm + racing if has_firm_end else firm)
        yield same("call", firm)

    def _racing_functions(self) -> set[str]:
        """Each of their calls finds the variables as other threads happen to have left them."""
        has_threads = self._is_unordered and self._runs.before.processes == 1
        return {call.function for call in self._old.values() if call.steps and has_threads}

    def _keyed(self, calls: Sequence[Call]) -> dict[Key, Call]:
        counts: Counter[str] = Counter()
        keyed = {}
        for call in sorted(calls, key=_content) if self._is_unordered else calls:
            keyed[call.function, counts[call.function]] = call
            counts[call.function] += 1
        return keyed

    def _unmatched(self, key: Key, *, in_second_run: bool) -> Evidence:
        text = f"{key[0]} was called a different number of times"
        return self._objection(text, is_own=bool(self._runs.again) and not in_second_run, is_exact=True)

    def _call(self, key: Key, was: Call, now: Call) -> tuple[Evidence, bool]:
        """Also whether it agreed without leaning on a large allowance for noise."""
        self._is_random |= was.is_random and was.function == self._claim.affects
        label, twice = f"call {was.number} of {was.function}", self._again.get(key)
        self._note_drift(key)
        if was.structure != now.structure or len(was.returned) != len(now.returned):
            text = f"{label} returned {now.structure} in place of {was.structure}"
            return self._objection(text, is_own=twice is not None and twice.structure != was.structure), False
        is_lost = bool(self._runs.again) and twice is None
        results = [
            self._value(
                one, other, f"{label} returned", self._drift[was.function, one.name], is_lost, "result"
            )
            for one, other in zip(was.returned, now.returned, strict=True)
        ]
        steps = [
            self._value(
                one,
                other,
                f"{label} moved the variable {one.name} by",
                self._drift[was.function, one.name],
                is_lost,
            )
            for one, other in _paired(was.steps, now.steps)
        ]
        self._is_adrift |= any(map(_is_noise, results))
        is_firm = not any(map(_is_noise, results)) and sum(map(_is_noise, steps)) <= len(steps) / 2
        return combined([*results, *steps]), is_firm

    def _note_drift(self, key: Key) -> None:
        function, place = key
        for later in range(0 if place == 0 else place + _LOOKAHEAD, place + _LOOKAHEAD + 1):
            was, twice = self._old.get((function, later)), self._again.get((function, later))
            if was and twice:
                for one, other in [
                    *zip(was.returned, twice.returned, strict=False),
                    *_paired(was.steps, twice.steps),
                ]:
                    self._drift[function, one.name] = max(
                        self._drift[function, one.name], distance(one, other)
                    )

    def _value(
        self,
        old: Value,
        new: Value,
        label: str,
        drift: float,
        is_lost: bool,
        noun: str = "change of a variable",
    ) -> Evidence:
        if old.digest is None:
            return left_out(f"values of {old.dtype}, which can't be read")
        found = mismatch(old, new, dtypes_may_differ=self._claim.changes_dtypes)
        if found is None or _is_within(found, drift):
            if found and SELF_DIFFERENCE * drift > NOISY * found.size:
                return left_out(_NOISE)
            return combined([same(noun), same(ROUNDED, old.digest != new.digest)])
        return self._objection(f"{label} {found.text}", is_own=is_lost, is_exact="float" not in old.dtype)

    def _objection(self, text: str, *, is_own: bool, is_exact: bool = False) -> Evidence:
        """Once floats have drifted apart, a count or a choice can differ at any moment."""
        if is_own or (is_exact and self._is_adrift):
            return Unknown(f"Two runs without the edit already differ: {text}")
        if self._is_random:
            return Unknown(
                f"It shuffles, or draws random numbers, differently in one graph than in many: {text}"
            )
        return Different(text)

    def _last_states(self) -> Iterator[Evidence]:
        before, after, again = self._runs
        if len(before.last_states) != len(after.last_states):
            yield left_out("the last variables of workers that were stopped")
            return
        old, new, twice = (self._last_variables(run) for run in (before, after, again or before))
        # One that only one run changed has shown in its steps.
        for key in sorted(old.keys() & new.keys()):
            drift = distance(old[key], twice.get(key, old[key]))
            yield self._value(
                old[key], new[key], f"the variable {key[0]} ended with", drift, is_lost=False, noun="variable"
            )

    def _last_variables(self, trial: Trial) -> dict[Key, Value]:
        """Workers have variables of the same name, and end in no fixed order."""
        counts: Counter[str] = Counter()
        keyed = {}
        for value in sorted((each for state in trial.last_states for each in state.variables), key=_sort_key):
            keyed[value.name, counts[value.name]] = value
            counts[value.name] += 1
        return keyed

    def _enough(self, firm: int) -> Evidence:
        affected = [call for call in self._new.values() if call.function == self._claim.affects]
        if not affected:
            return Unknown("No call of it was made eagerly, so its results couldn't be read")
        if unread := [value for call in affected for value in call.returned if value.digest is None]:
            return Unknown(f"It returns a {unread[0].dtype}, which can't be compared")
        if firm < min(FIRM_CALLS, len(affected) / 2):
            return Unknown(
                f"Two runs without the edit already differ so much that only {firm} of {len(affected)} "
                "calls could be compared"
            )
        return combined([])


def _is_within(found: Mismatch, drift: float) -> bool:
    return found.distance <= SELF_DIFFERENCE * drift


def _is_noise(evidence: Evidence) -> bool:
    return isinstance(evidence, Same) and _NOISE in evidence.left_out


def _paired(old: Sequence[Value], new: Sequence[Value]) -> Iterator[tuple[Value, Value]]:
    """A variable that only one side changed took a step of zero on the other."""
    ones, others = ({step.name: step for step in steps} for steps in (old, new))
    for name, step in {**others, **ones}.items():
        if name in ones and name in others:
            yield step, others[name]
            continue
        still = step._replace(
            numbers=None if step.numbers is None else np.zeros_like(step.numbers), digest=b""
        )
        yield (step, still) if name in ones else (still, step)


def _content(call: Call) -> tuple[Any, ...]:
    return call.structure, list(map(_sort_key, call.returned)), sorted(map(_sort_key, call.steps))


def _sort_key(value: Value) -> tuple[Any, ...]:
    if value.numbers is None:
        return value.shape, 0.0, value.digest or b""
    return value.shape, float(np.nan_to_num(value.numbers).real.sum(dtype="float64")), b""
