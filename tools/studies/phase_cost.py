"""Measures how much of each cold pass is spent in the hooks that split it into phases.

Passes with and without the hooks differ by less than their noise, so the hooks are timed directly.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.passes import Skipped, Subject, set_up
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.recorder import patching, phases
from tools.figures import write_figures
from tools.paths import PHASE_COST
from tools.workers import in_new_process

AnyCallable = Callable[..., Any]


def measure_phase_cost(rounds: int) -> None:
    """Store the hooks' median share of the cold pass of every variant, on the small workload."""
    shares = {}
    for case in all_cases().values():
        for variant in (variant for variant in case.variants if not variant.raises):
            job = partial(share_of_hooks, Subject(case, variant.name, case.default_size))
            try:
                share = statistics.median(in_new_process(job) for _ in range(rounds))
            except Skipped:
                continue
            shares[f"{case.name}.{variant.name}"] = round(share, 5)
    with Side(SideSetup()) as side:
        outcome = {"rounds": rounds, "shares": shares, "runtime": side.describe()}
    write_figures(PHASE_COST, outcome)


def share_of_hooks(subject: Subject) -> float:
    """Run a cold pass, and return the fraction of its CPU time that the hooks took."""
    seconds: list[float] = []

    def timed(function: AnyCallable, sign: int) -> AnyCallable:
        def run(*args: Any, **kwargs: Any) -> Any:
            start = time.thread_time()
            try:
                return function(*args, **kwargs)
            finally:
                seconds.append(sign * (time.thread_time() - start))

        return run

    def timed_hook(wrap: AnyCallable, original: AnyCallable, context: object) -> AnyCallable:
        """Wrap a hook so that its call's time is added, and the wrapped function's time subtracted."""
        # A second pair of timers, with opposite signs, subtracts what the timers themselves cost.
        without_timers = timed(timed(original, +1), -1)
        return timed(wrap(timed(without_timers, -1), context), +1)

    def wrapped(internals: Any, wrappers: list[patching.Wrapper], context: object) -> Any:
        hooks = [(holder, name, partial(timed_hook, wrap)) for holder, name, wrap in wrappers]
        return patching.wrapped(internals, hooks, context)

    with phases.measure_phases(time.process_time):  # As for a sample, setting up warms the hooks.
        _, variant, inputs = set_up(subject)
    with patching.replaced(phases, "wrapped", wrapped), phases.measure_phases(time.process_time) as measured:
        variant.prepare(inputs)()
    return sum(seconds) / sum(measured.seconds.values())
