"""Measures the regression gate itself: its false alarms, and the injected regressions that it catches."""

import json
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tf_retracing.case import Pass
from tf_retracing.catalog import CaseInfo
from tf_retracing.compare.judge import compare
from tf_retracing.files import write_atomically
from tf_retracing.measure.passes import count_pass, time_passes
from tf_retracing.measure.session import probe_runtime
from tf_retracing.measure.worker import in_new_process
from tf_retracing.results import Cell, Table

GATE_RESULTS = Path("results/gate-check.txt")  # JSON, under a name that asv won't take for a result.
SLOWDOWN = 1.5


def check_gate(case: CaseInfo, trials: int, rounds: int) -> dict[str, Any]:
    """Each trial measures the case twice, and its best fix once more for each injected fault."""
    runtime = {**in_new_process(probe_runtime), "run": "gate-check"}
    alarms = dict.fromkeys(("unchanged", "extra_trace", "slowdown"), 0)
    for trial in range(trials):
        before, *afters = _trial(case, rounds, runtime)
        for kind, after in zip(alarms, afters, strict=True):
            key = case.name, case.default_size
            flagged = [c for c in compare({key: before}, {key: after}) if c.verdict == "regression"]
            alarms[kind] += any(
                kind == "unchanged" or change.variant == case.best_fix.name for change in flagged
            )
        print(f"Trial {trial + 1} of {trials}. Alarms so far: {alarms}", file=sys.stderr)
    outcome = {"case": case.name, "trials": trials, "rounds": rounds, "slowdown": SLOWDOWN, "alarms": alarms}
    GATE_RESULTS.parent.mkdir(exist_ok=True)
    write_atomically(GATE_RESULTS, json.dumps({"format": 1, **outcome, "runtime": runtime}, indent=1) + "\n")
    return outcome


def _trial(case: CaseInfo, rounds: int, runtime: dict[str, str]) -> list[Table]:
    size, best = case.default_size, case.best_fix.name
    samples: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))

    def take(side: str, name: str, job: Any, *metrics: str) -> None:
        for metric, value in in_new_process(job).items():
            if not metrics or metric in metrics:
                samples[side][name, metric].append(value)

    for side in ("before", "after"):
        take(side, best, partial(count_pass, case, best, size), "traces")
    take("extra_trace", best, partial(_injected, _with_extra_trace, count_pass, case), "traces")
    for round_number in range(rounds):
        # As in `make bench`: a whole side at a time, in alternating order.
        for side in ("before", "after")[:: -1 if round_number % 2 else 1]:
            for variant in case.variants:
                take(side, variant.name, partial(time_passes, case, variant.name, size))
                if side == "after" and variant.best:
                    take("slowdown", best, partial(_injected, _slowed, time_passes, case))

    def table(*sides: str) -> Table:
        cells = {key: Cell.of(values) for side in sides for key, values in samples[side].items()}
        return Table(case.name, size, case.fingerprint, runtime, cells=cells)

    return [table("before"), table("after"), table("after", "extra_trace"), table("after", "slowdown")]


def _injected(fault: Any, measurement: Any, case: CaseInfo) -> dict[str, Any]:
    variants, name = case.load().variants, case.best_fix.name
    variants[name] = replace(variants[name], prepare=partial(fault, variants[name].prepare))
    return measurement(case, name, case.default_size)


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
