import json
import random
from functools import partial
from types import SimpleNamespace

import pytest

from tf_retracing.bench.catalog import find_case
from tf_retracing.bench.measure import sampling
from tools.paths import GATE_CHECK
from tools.suite import gate_check

CASE = find_case("stale_capture")


def test_the_injected_slowdown_stretches_the_set_up_and_each_pass(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def tick(seconds, result=None):
        clock.now += seconds
        return result or clock.now

    monkeypatch.setattr(gate_check, "time", SimpleNamespace(perf_counter=partial(tick, 0.01)))
    run = gate_check._slowed(lambda inputs: tick(10, partial(tick, 100, "output")), None)
    assert clock.now == pytest.approx(15, abs=0.1)
    assert run() == "output"
    assert clock.now == pytest.approx(165, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slowed", "drifted", "alarms"),
    [(1.5, 1, [0, 1, 1]), (1, 1, [0, 1, 0]), (1.5, 2, [1, 1, 1])],
    ids=["a working gate", "a slowdown that it misses", "a false alarm"],
)
def test_alarms_are_counted_for_each_kind(tmp_path, monkeypatch, slowed, drifted, alarms):
    """The traces are really counted. The times are made up, so that the outcome is certain."""
    really_run, rng = sampling.in_new_processes, random.Random(0)

    def run(jobs, **options):
        if len(jobs) < len(CASE.variants):
            return really_run(jobs, **options)
        factors = {"before": 1, "after": drifted, "slowdown": slowed}
        return [(key, {"cold_s": factors[key[0]] * rng.uniform(1, 1.01)}) for key in jobs]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sampling, "in_new_processes", run)
    gate_check.check_gate(CASE, trials=1, rounds=5)
    assert json.loads(GATE_CHECK.read_text())["alarms"] == dict(
        zip(("unchanged", "extra_trace", "slowdown"), alarms, strict=True)
    )
