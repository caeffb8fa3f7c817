"""Taking samples together: who shares a core, what counts as waiting, and when the sampling stops."""

import itertools
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from tf_retracing.bench.measure import sampling, side, waiting
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry, SamplingBudget, UnsettledFigure
from tf_retracing.bench.measure.side import JobFailed, Side, SideSetup
from tf_retracing.bench.measure.together import Participant, _Round, together
from tf_retracing.bench.metrics import Timing

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and pinning")
# Each variant notes down how it was run.
CASE = """\
import fcntl, os, pathlib, time
import tensorflow as tf
from tf_retracing.case import Case

case = Case(default_size=1, inputs=range)
HERE = pathlib.Path(__file__).parent

def note(name):
    tf.function(lambda x: x + 1, jit_compile=True, autograph=False)(tf.ones(2))
    threads = list(map(int, os.listdir("/proc/self/task")))
    cores = sorted({core for thread in threads for core in os.sched_getaffinity(thread)})
    assert {os.sched_getscheduler(thread) for thread in threads} == {os.SCHED_BATCH}
    (HERE / name).write_text(repr(cores))
    if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 12) and os.path.exists("/proc/self/sched"):
        for thread in threads:
            [line] = [line for line in open(f"/proc/self/task/{thread}/sched") if line.startswith("se.slice")]
            assert line.split()[-1] == "100000000"

@case.variant()
def long(items):
    return lambda: note("long")

@case.variant()
def short(items):
    return lambda: note("short")

def work_under_a_shared_lock():
    with open(HERE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sum(range(10**7))

@case.variant()
def locks(items):
    return work_under_a_shared_lock

@case.variant()
def locks_too(items):
    return work_under_a_shared_lock

@case.variant()
def dies(items):
    os._exit(7)
"""


@linux_only
def test_partners_share_one_core_and_a_crash_stops_no_other(tmp_path):
    (tmp_path / "notes.py").write_text(CASE)
    core = max(os.sched_getaffinity(0))
    with Side(SideSetup()) as here:
        participants = {
            name: Participant(here, SamplerEntry(here, str(tmp_path / "notes.py"), name, 1).subject)
            for name in ("long", "short", "locks", "locks_too", "dies")
        }
        outcomes = together(participants, core, timeout=100, steady=False)
    assert (tmp_path / "long").read_text() == (tmp_path / "short").read_text() == repr([core])
    assert str(outcomes["dies"]) == "the process died with exit code 7"
    for name in ("long", "short", "locks", "locks_too"):
        assert set(outcomes[name]) == {"cold_s", "memory_bytes", "cpu_seconds", "waiting", "phases"}


@pytest.mark.slow
def test_without_fork_or_pinning_each_job_is_a_new_python_and_the_result_says_so(monkeypatch, cli):
    monkeypatch.setattr(side, "CAN_FORK", False)
    monkeypatch.delattr(os, "sched_setaffinity", raising=False)
    monkeypatch.setattr(sampling, "together", None)
    with Side(SideSetup()) as here:
        entry, sampler = SamplerEntry(here, "stale_capture", "eager", 2), Sampler()
        sampler.time([entry], 1, steady=True)
        assert here.timing == Timing.IN_TURN
        with pytest.raises(JobFailed, match="no result after 0 s"):
            here.ask({"job": "describe"}, timeout=0)
    assert set(sampler.cells(entry)) == {"cold_s", "steady_s", "memory_bytes"}


@linux_only
@pytest.mark.parametrize(
    ("program", "is_waiting"),
    [
        ("time.sleep(600)", True),
        ("lock = threading.Lock(); lock.acquire(); lock.acquire()", True),
        ("spin()", False),
        ("threading.Thread(target=spin).start(); time.sleep(600)", False),
        ("os.wait() if os.fork() else spin()", False),
        ("os.wait() if os.fork() else time.sleep(600)", True),
    ],
)
def test_a_process_waits_only_if_none_of_its_threads_or_children_could_run(program, is_waiting):
    start = "import os, threading, time\ndef spin():\n    while True: pass\nprint(flush=True)\n"
    with subprocess.Popen([sys.executable, "-c", start + program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        polls = {waiting._is_waiting(process.pid) for _ in range(20) if not time.sleep(0.01)}
        for member in [*psutil.Process(process.pid).children(), process]:
            member.kill()
    assert (True in polls) == is_waiting


READERS = """\
import queue, threading, time
from tf_retracing.case import Case

case = Case(default_size=1, inputs=range)

def in_background(work):
    threading.Thread(target=work, daemon=True).start()

@case.variant()
def reads_ahead(items):
    ready = queue.Queue()
    in_background(lambda: [ready.put(time.sleep(0.1)) for _ in range(8)])
    return lambda: [(ready.get(), sum(range(10**5))) for _ in range(8)]

@case.variant()
def works(items):
    return lambda: sum(range(10**8))
"""


@linux_only
def test_a_reader_s_waits_count_although_they_pass_during_a_partner_s_turns(tmp_path):
    (tmp_path / "readers.py").write_text(READERS)
    with Side(SideSetup()) as here:
        reader, worker = (
            SamplerEntry(here, str(tmp_path / "readers.py"), name, 1) for name in ("reads_ahead", "works")
        )
        sampler = Sampler()
        sampler.time([reader, worker], 1, steady=False)
    # The reader sleeps for 0.8 s in all, so no machine is quick enough to fail this.
    assert sampler.cells(reader)["cold_s"].value > 0.7


@pytest.mark.parametrize(
    ("shared", "lone_runs", "reading", "seconds"),
    [
        (0, [0.5, 0], 0, 1),
        (0, [0.5, 0.6], 0, 1.5),
        (0.4, [0.5], 0, 1.5),
        (0, [0.5], 0.9, 1.5),
        (0.5, [0], 0, 1),
    ],
)
def test_a_wait_that_nothing_accounts_for_must_show_twice(monkeypatch, shared, lone_runs, reading, seconds):
    waits = [shared, *lone_runs]

    def run(self, participants):
        report = {"started": 0, "ended": 9, "passes": 1, "cpu": 1, "memory": 0, "phases": {}}
        report |= {"waiting": waits.pop(0), "reader_wait": reading, "has_hidden_waits": True}
        return {key: {"cold_s": report} for key in participants}

    monkeypatch.setattr(_Round, "run", run)
    outcome = together({"only": Participant(None, {})}, 0, timeout=1, steady=False)["only"]
    assert (outcome["cold_s"], waits) == (seconds, [])


@pytest.mark.parametrize(
    ("polls", "seconds"),
    [
        (["a", "a", "a", "", "", "", "", ""], 3),
        (["a", "a", "b", "b", "c", "", "", ""], 5),
        (["ab", "ab", "b", "", "", "", "", ""], 3),
        (["a!", "a", "a", "a", "a", "a", "a", "a"], 8),
        (["a"] * 8, 0),
        (["ah!", "ah", "h", "h", "h", "h", "h", "h"], 2),
    ],
    ids=["one", "one after another", "side by side", "a bottleneck", "a progress display", "a heartbeat"],
)
def test_the_work_takes_at_least_its_readers_waits(monkeypatch, polls, seconds):
    """Each poll lists its readers by letter, with "!" if the whole process waits. "h" outlasts the work."""
    clock = iter(range(9))
    monkeypatch.setattr(waiting, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    monkeypatch.setattr(waiting, "_timers", lambda pid: {"h"})
    meter = waiting.WaitingMeter(0)
    for poll in polls:
        monkeypatch.setattr(waiting, "_is_waiting", lambda pid, poll=poll: "!" in poll)
        monkeypatch.setattr(waiting, "_readers", lambda pid, poll=poll: list(poll.rstrip("!")))
        meter.poll(with_readers=True)
    assert meter.longest_reader_wait(0.5, 8.5) == seconds


@linux_only
@pytest.mark.parametrize(("loop", "timers"), [("while True", 1), ("for _ in range(10)", 0)])
def test_a_thread_that_never_comes_to_rest_is_a_timer(loop, timers):
    program = f"import threading, time\ndef wait():\n    {loop}: time.sleep(0.01)\n"
    program += "threading.Thread(target=wait).start()\nprint(flush=True)\ntime.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        found = waiting._timers(process.pid)
        process.kill()
    assert len(found) == timers


def test_a_timer_is_found_although_the_first_polls_catch_it_awake(monkeypatch):
    polls, wakings = itertools.count(), itertools.count()
    monkeypatch.setattr(waiting, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(waiting, "_readers", lambda pid: ["timer"] if next(polls) > 4 else [])
    monkeypatch.setattr(waiting, "_read", lambda path: b"\nvoluntary_ctxt_switches: %d" % next(wakings))
    assert waiting._timers(0) == {"timer"}


def test_waiting_is_added_up_between_a_stage_s_ends_only(monkeypatch):
    states, clock = iter([True, False, True, True, False, True]), iter(range(7))
    monkeypatch.setattr(waiting, "_is_waiting", lambda pid: next(states))
    monkeypatch.setattr(waiting, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    watch = waiting.WaitingMeter(0)
    for _ in range(6):
        watch.poll()
    assert watch.seconds(1.5, 5.5) == 2


@pytest.fixture
def rounds(monkeypatch):
    """Return a list that gains the variants of each round. On the fake clock, a round takes a second."""
    taken = []

    def take(participants, *arguments, **options):
        taken.append([entry.variant for entry in participants])
        return {entry: {"cold_s": 1, "cpu_seconds": {"cold_s": 1}} for entry in participants}

    monkeypatch.setattr(sampling, "together", take)
    monkeypatch.setattr(sampling, "idlest_cores", lambda: [0])
    monkeypatch.setattr(sampling, "time", SimpleNamespace(monotonic=lambda: len(taken)))
    return taken


class PinnedSide:
    timing = Timing.PAIRED


def entries(names):
    return [SamplerEntry(PinnedSide, "case", name, 1) for name in names]


def cold(names, looks_worse=False):
    return [UnsettledFigure(entry, "cold_s", looks_worse) for entry in entries(names)]


def sample(budget):
    Sampler().time(entries("ab"), 2, steady=False, budget=budget)


def test_verdicts_are_looked_at_only_when_the_samples_have_doubled(rounds):
    looks = []
    sample(SamplingBudget(9, 0, lambda: looks.append(len(rounds)) or cold("a")))
    assert looks == [2, 4, 8, 16]


def test_only_the_unsettled_go_on_and_none_comes_back(rounds):
    sample(SamplingBudget(99, 0, lambda: cold({2: "a", 4: "ab", 8: "b"}[len(rounds)])))
    assert rounds == [["b", "a"], ["a", "b"], *[["a"]] * 6]


def test_only_what_looks_worse_gets_more_than_its_budget_and_not_for_ever(rounds):
    sample(SamplingBudget(4, 0, lambda: cold("a", looks_worse=True) + cold("b")))
    assert [sorted(variants) for variants in rounds] == [["a", "b"]] * 4 + [["a"]] * 12


def test_the_steady_stage_ends_for_good_once_its_times_are_settled(monkeypatch):
    steady_stages = []
    monkeypatch.setattr(sampling, "together", lambda *arguments, steady: steady_stages.append(steady) or {})
    [entry] = entries("a")
    asked = iter(["steady_s", "cold_s", "steady_s"])
    budget = SamplingBudget(0, 8, lambda: [UnsettledFigure(entry, next(asked), looks_worse=False)])
    Sampler().time([entry], 1, steady=True, budget=budget)
    assert steady_stages == [True, True, *[False] * 6]


@pytest.mark.parametrize(("seconds", "at_least", "taken"), [(0, 0, 2), (5, 3, 8), (1, 3, 4)])
def test_a_budget_lasts_until_both_its_seconds_and_its_rounds_are_spent(rounds, seconds, at_least, taken):
    sample(SamplingBudget(seconds, at_least, lambda: cold("a")))
    assert len(rounds) == taken
