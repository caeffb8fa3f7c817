"""Compares what the calls of two runs returned, and the steps by which they moved variables.

A value's *drift* is how far the control run has strayed from the baseline. The drift sets how far the edited
run may stray. A call is *conclusive* if it agrees without being excused as too noisy to compare.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf_retracing.fix.trial import Trial
from tf_retracing.fix.verify.evidence import (
    NOISY,
    SELF_DIFFERENCE,
    Different,
    Evidence,
    Runs,
    Same,
    TrialCriteria,
    Unknown,
    combined,
    left_out,
    numbered,
    same,
)
from tf_retracing.fix.verify.values import distance, mismatch
from tf_retracing.recording.calls import Call, Value

CONCLUSIVE_CALLS = 20  # This many of the edited function's calls, or half of them, must be conclusive.
ROUNDED = "value that differs by rounding"
_NOISE = "values that differ as much between two runs without the edit"
_LOOKAHEAD = 4  # Rounding errors grow at a different pace in each run, so drift includes a few later calls.
Key = tuple[str, int]  # The name of a function or a variable, and a place among those of that name.


def compare_calls(runs: Runs, criteria: TrialCriteria) -> Evidence:
    """Compare each logged call of the runs, and then the last values of their variables."""
    return combined(_CallComparison(runs, criteria).pieces())


class _CallComparison:
    def __init__(self, runs: Runs, criteria: TrialCriteria) -> None:
        self._runs, self._claim = runs, criteria
        self._is_unordered = runs.before.is_concurrent or runs.after.is_concurrent
        self._old, self._new, self._control = (self._keyed(run.calls if run else ()) for run in runs)
        self._drift: dict[tuple[str, str], float] = defaultdict(float)  # By function and value, so far.
        self._has_noisy_result = False  # Whether some result so far was too noisy to compare.
        self._is_random = False  # Whether the edited function has drawn numbers that a trial can't align.

    def pieces(self) -> Iterator[Evidence]:
        """Yield the evidence from each call, from the last variables, and on whether that was enough."""
        conclusive = racing = 0
        racing_functions = self._racing_functions()
        for key, was in self._old.items():
            if key not in self._new:
                yield self._unmatched(key, control_sides_with_baseline=key in self._control)
            elif was.function in racing_functions:
                racing += was.function == self._claim.function
                yield left_out("calls whose results depend on the order of threads")
            else:
                evidence, is_conclusive = self._compare_call(key, was, self._new[key])
                conclusive += is_conclusive and was.function == self._claim.function
                yield evidence
        for key in self._new.keys() - self._old.keys():
            yield self._unmatched(key, control_sides_with_baseline=key not in self._control)
        yield (last_states := combined(self._compare_last_states()))
        # What threads did to their shared variables shows only at the end.
        has_conclusive_end = isinstance(last_states, Same) and not last_states.left_out
        yield from self._doubts(conclusive + racing if has_conclusive_end else conclusive)
        yield same("call", conclusive)

    def _racing_functions(self) -> set[str]:
        """Return the functions whose calls find variables as other threads happen to have left them."""
        has_threads = self._is_unordered and self._runs.before.processes == 1
        return {call.function for call in self._old.values() if call.steps and has_threads}

    def _keyed(self, calls: Sequence[Call]) -> dict[Key, Call]:
        ordered = sorted(calls, key=_call_order) if self._is_unordered else calls
        return numbered(ordered, lambda call: call.function)

    def _unmatched(self, key: Key, *, control_sides_with_baseline: bool) -> Evidence:
        """Return the evidence from a call that only the baseline or only the edited run made."""
        text = f"{key[0]} was called a different number of times"
        varies_anyway = bool(self._runs.control) and not control_sides_with_baseline
        return self._difference(text, varies_anyway, is_discrete=True)

    def _compare_call(self, key: Key, was: Call, now: Call) -> tuple[Evidence, bool]:
        """Return the evidence from one call, and whether that call is conclusive."""
        self._is_random |= was.is_random and was.function == self._claim.function
        label, control = f"call {was.number} of {was.function}", self._control.get(key)
        self._note_drift(key)
        if was.structure != now.structure or len(was.returned) != len(now.returned):
            text = f"{label} returned {now.structure} in place of {was.structure}"
            varies_anyway = control is not None and control.structure != was.structure
            return self._difference(text, varies_anyway), False
        varies_anyway = bool(self._runs.control) and control is None

        def compare(old: Value, new: Value, action: str, noun: str) -> Evidence:
            drift = self._drift[was.function, old.name]
            return self._compare_value(old, new, f"{label} {action}", noun, drift, varies_anyway)

        returned = zip(was.returned, now.returned, strict=True)
        results = [compare(old, new, "returned", "result") for old, new in returned]
        steps = [
            compare(old, new, f"moved the variable {old.name} by", "change of a variable")
            for old, new in _paired(was.steps, now.steps)
        ]
        self._has_noisy_result |= any(map(_is_noise, results))
        is_conclusive = not any(map(_is_noise, results)) and sum(map(_is_noise, steps)) <= len(steps) / 2
        return combined([*results, *steps]), is_conclusive

    def _note_drift(self, key: Key) -> None:
        """Bring the drift of a function's values up to date, as far as `_LOOKAHEAD` calls past this one."""
        function, place = key
        for later in range(0 if place == 0 else place + _LOOKAHEAD, place + _LOOKAHEAD + 1):
            was, control = self._old.get((function, later)), self._control.get((function, later))
            if was and control:
                returned = zip(was.returned, control.returned, strict=False)
                for old, other in [*returned, *_paired(was.steps, control.steps)]:
                    name = function, old.name
                    self._drift[name] = max(self._drift[name], distance(old, other))

    def _compare_value(
        self, old: Value, new: Value, label: str, noun: str, drift: float, varies_anyway: bool = False
    ) -> Evidence:
        """Compare one value. `label` starts the message if it differs, and it counts as a `noun` if not."""
        if old.digest is None:
            return left_out(f"values of {old.dtype}, which can't be read")
        found = mismatch(old, new, dtypes_may_differ=self._claim.changes_dtypes)
        allowance = SELF_DIFFERENCE * drift
        if found is None or found.distance <= allowance:
            if found and allowance > NOISY * found.size:
                return left_out(_NOISE)
            return combined([same(noun), same(ROUNDED, old.digest != new.digest)])
        return self._difference(f"{label} {found.text}", varies_anyway, is_discrete="float" not in old.dtype)

    def _difference(self, text: str, varies_anyway: bool, *, is_discrete: bool = False) -> Evidence:
        """Blame a difference on the edit, unless the program's own noise or randomness may explain it."""
        # Once floats have drifted apart, a count or a choice can differ at any moment.
        if varies_anyway or (is_discrete and self._has_noisy_result):
            return Unknown(f"Two runs without the edit already differ: {text}")
        if self._is_random:
            why = "It shuffles, or draws random numbers, differently in one graph than in many"
            return Unknown(f"{why}: {text}")
        return Different(text)

    def _compare_last_states(self) -> Iterator[Evidence]:
        if len(self._runs.before.last_states) != len(self._runs.after.last_states):
            yield left_out("the last variables of workers that were stopped")
            return
        old, new, control = map(_last_variables, self._runs.all_three)
        # A variable that only one run changed has already been caught by its steps.
        for key in sorted(old.keys() & new.keys()):
            label, drift = f"the variable {key[0]} ended with", distance(old[key], control.get(key, old[key]))
            yield self._compare_value(old[key], new[key], label, "variable", drift)

    def _doubts(self, conclusive: int) -> Iterator[Unknown]:
        """Yield a doubt if too little of the edited function's work could be compared."""
        affected = [call for call in self._new.values() if call.function == self._claim.function]
        if not affected:
            yield Unknown("The function was never called eagerly, so its results couldn't be read")
        elif unread := [value for call in affected for value in call.returned if value.digest is None]:
            yield Unknown(f"The function returns a {unread[0].dtype}, which can't be compared")
        elif conclusive < min(CONCLUSIVE_CALLS, len(affected) / 2):
            yield Unknown(
                f"Two runs without the edit already differ so much that only {conclusive} of {len(affected)} "
                "calls could be compared"
            )


def _last_variables(trial: Trial) -> dict[Key, Value]:
    """Return a run's last variables. They are sorted, since workers share names and end in any order."""
    variables = (variable for state in trial.last_states for variable in state.variables)
    return numbered(sorted(variables, key=_value_order), lambda variable: variable.name)


def _is_noise(evidence: Evidence) -> bool:
    return isinstance(evidence, Same) and _NOISE in evidence.left_out


def _paired(old: Sequence[Value], new: Sequence[Value]) -> Iterator[tuple[Value, Value]]:
    """Pair two calls' steps by variable. Where only one call changed a variable, the other's step is zero."""
    old_steps, new_steps = ({step.name: step for step in steps} for steps in (old, new))
    for name, step in {**new_steps, **old_steps}.items():
        yield old_steps.get(name) or _zeroed(step), new_steps.get(name) or _zeroed(step)


def _zeroed(step: Value) -> Value:
    return step._replace(numbers=None if step.numbers is None else np.zeros_like(step.numbers), digest=b"")


def _call_order(call: Call) -> tuple[Any, ...]:
    """Return a key that sorts calls by their content, for runs whose calls come in no fixed order."""
    return call.structure, list(map(_value_order, call.returned)), sorted(map(_value_order, call.steps))


def _value_order(value: Value) -> tuple[Any, ...]:
    if value.numbers is None:
        return value.shape, 0.0, value.digest or b""
    return value.shape, float(np.nan_to_num(value.numbers).real.sum(dtype="float64")), b""
