"""Who has the core, and who is stopped. The clock, the signals and the processes are simulated."""

import signal
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tf_retracing.bench.measure import turns, waiting
from tf_retracing.bench.measure.turns import TurnScheduler


@pytest.fixture
def machine(monkeypatch):
    """Return a simulated machine, on which each poll takes a second."""
    state = SimpleNamespace(now=0, stopped=set(), asleep=set(), cpu=Counter(), share_of_the_core=1)

    def sleep(seconds):
        state.now += 1
        for pid in {1, 2, 3} - state.stopped - state.asleep:
            state.cpu[pid] += state.share_of_the_core

    def send(pid, number):
        (state.stopped.add if number == signal.SIGSTOP else state.stopped.remove)(pid)

    clock = SimpleNamespace(perf_counter=lambda: state.now, sleep=sleep)
    monkeypatch.setattr(turns, "time", clock)
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(turns, "_send", send)
    monkeypatch.setattr(turns, "cpu_seconds", lambda pid: state.cpu[pid])
    monkeypatch.setattr(turns, "_LONGEST_TURN_SECONDS", 50)
    # In /proc, a stopped process can't run either.
    monkeypatch.setattr(waiting, "_is_waiting", lambda pid: pid in state.asleep | state.stopped)
    monkeypatch.setattr(waiting, "_readers", lambda pid: [])
    return state


def holders(machine, scheduler, pids, polls):
    found = []
    for _ in range(polls):
        scheduler.advance(pids)
        [running] = set(pids) - machine.stopped - machine.asleep
        found.append(running)
    return found


def test_one_runs_at_a_time_for_a_whole_turn_and_all_run_again_afterwards(machine):
    with TurnScheduler({1: 1, 2: 1}, turn_seconds=3) as scheduler:
        assert machine.stopped == {1, 2}
        assert holders(machine, scheduler, [1, 2], 6) in ([1, 1, 1, 2, 2, 2], [2, 2, 2, 1, 1, 1])
    assert not machine.stopped


@pytest.mark.parametrize(("share", "polls"), [(0.25, 12), (0, 50)])
def test_on_a_crowded_core_a_turn_lasts_until_its_cpu_time_is_had_but_not_for_ever(machine, share, polls):
    machine.share_of_the_core = share
    with TurnScheduler({1: 2, 2: 1}, turn_seconds=3) as scheduler:
        assert holders(machine, scheduler, [1, 2], polls + 1) == [1] * polls + [2]


def test_none_is_left_stopped_by_an_interruption(machine):
    with pytest.raises(KeyboardInterrupt), TurnScheduler({1: 1, 2: 1}, turn_seconds=3) as scheduler:
        scheduler.advance([1, 2])
        raise KeyboardInterrupt
    assert not machine.stopped


def test_a_shorter_process_gets_fewer_turns_all_through_the_stage(machine):
    with TurnScheduler({1: 4, 2: 1}, turn_seconds=1) as scheduler:
        for _ in range(3):
            assert Counter(holders(machine, scheduler, [1, 2], 5)) == {1: 4, 2: 1}


def test_two_equals_alternate(machine):
    with TurnScheduler({1: 1, 2: 1}, turn_seconds=1) as scheduler:
        assert holders(machine, scheduler, [1, 2], 40) in ([1, 2] * 20, [2, 1] * 20)


def test_equals_come_in_no_fixed_order(machine):
    with TurnScheduler({1: 1, 2: 1, 3: 1}, turn_seconds=1) as scheduler:
        order = holders(machine, scheduler, [1, 2, 3], 600)
    assert Counter(order) == {1: 200, 2: 200, 3: 200}
    assert {(1, 2), (2, 1), (1, 3), (3, 1), (2, 3), (3, 2)} <= set(pairwise(order))


def test_a_sleeper_hands_the_core_on_and_its_sleep_counts_but_being_stopped_does_not(machine):
    with TurnScheduler({1: 2, 2: 1}, turn_seconds=100) as scheduler:
        assert holders(machine, scheduler, [1, 2], 2) == [1, 1]
        machine.asleep = {1}
        assert holders(machine, scheduler, [1, 2], 10) == [2] * 10
        assert not machine.stopped
        machine.asleep = set()
        assert holders(machine, scheduler, [1, 2], 20) == [2] * 20
        assert holders(machine, scheduler, [1], 5) == [1] * 5
    assert [scheduler.watches[pid].seconds(0, machine.now) for pid in (1, 2)] == [10, 0]
