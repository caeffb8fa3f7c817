"""Measures the regression gate itself: its false alarms, and the injected regressions that it catches."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.compare.judge import compare
from tf_retracing.bench.measure.passes import Reading, Subject, count_pass, time_passes
from tf_retracing.bench.measure.sampling import Sampler
from tf_retracing.bench.measure.session import probe_runtime
from tf_retracing.bench.measure.worker import in_new_process
from tf_retracing.bench.results import CaseResult
from tf_retracing.case import Pass
from tf_retracing.files import write_atomically
from tools.paths import GATE_CHECK

SLOWDOWN = 1.5


def check_gate(case: CaseInfo, trials: int, rounds: int) -> dict[str, Any]:
    """Each trial measures the case twice, and its recommended fix once more for each injected fault."""
    runtime = {**in_new_process(probe_runtime), "run": "gate-check"}
    alarms = dict.fromkeys(("unchanged", "extra_trace", "slowdown"), 0)
    for trial in range(trials):
        before, *afters = _trial(case, rounds, runtime)
        for kind, after in zip(alarms, afters, strict=True):
            flagged = [
                c for c in compare({before.key: before}, {after.key: after}) if c.verdict == "regression"
            ]
            alarms[kind] += any(kind == "unchanged" or c.variant == case.recommended.name for c in flagged)
        print(f"Trial {trial + 1} of {trials}. Alarms so far: {alarms}", file=sys.stderr)
    outcome = {"case": case.name, "trials": trials, "rounds": rounds, "slowdown": SLOWDOWN, "alarms": alarms}
    GATE_CHECK.parent.mkdir(exist_ok=True)
    write_atomically(GATE_CHECK, json.dumps({"format": 1, **outcome, "runtime": runtime}, indent=1) + "\n")
    return outcome


def _trial(case: CaseInfo, rounds: int, runtime: dict[str, str]) -> list[CaseResult]:
    fix = Subject(case, case.recommended.name, case.default_size)
    sides = ("before", "after")
    counts = {(side, fix.variant): partial(count_pass, fix) for side in sides}
    counts["extra_trace", fix.variant] = partial(_injected, _with_extra_trace, count_pass, fix)
    # As in `make bench`: a whole side at a time, in alternating order.
    times = {
        (side, v.name): partial(time_passes, replace(fix, variant=v.name))
        for side in sides
        for v in case.variants
    }
    times["slowdown", fix.variant] = partial(_injected, _slowed, time_passes, fix)
    sampler: Sampler[tuple[str, str]] = Sampler()
    sampler.take(counts, timed=False)
    sampler.take(times, rounds, timed=True)

    def result(*layers: str) -> CaseResult:
        keys = [(side, name) for layer in layers for side, name in counts | times if side == layer]
        cells = {(key[1], metric): cell for key in keys for metric, cell in sampler.cells(key).items()}
        return CaseResult(case.name, fix.size, case.fingerprint, runtime, cells=cells)

    return [result("before"), result("after"), result("after", "extra_trace"), result("after", "slowdown")]


def _injected(fault: Any, measurement: Callable[[Subject], Reading], subject: Subject) -> Reading:
    variants, name = subject.case.load().variants, subject.variant
    variants[name] = replace(variants[name], prepare=partial(fault, variants[name].prepare))
    return measurement(subject)


def _with_extra_trace(prepare: Any, inputs: Any) -> Pass:
    import tensorflow as tf

    tf.function(lambda: None)()
    return prepare(inputs)


def _slowed(prepare: Any, inputs: Any) -> Pass:
    return partial(_stretch, _stretch(partial(prepare, inputs)))


def _stretch(work: Pass) -> Any:
    started = time.perf_counter()
    output = work()
    until = started + SLOWDOWN * (time.perf_counter() - started)
    while time.perf_counter() < until:
        pass
    return output
