"""Counting instructions. Only the slow tests need Valgrind."""

import json
import math
import shutil

import pytest

from tf_retracing.asv import benchmarks
from tf_retracing.bench.measure import instructions

needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="it needs Valgrind")
LOOPS = """
from tf_retracing.case import Case
case = Case(default_size=1, inputs=lambda size: 200_000 * size)

@case.variant()
def once(count):
    return lambda: sum(range(count))

@case.variant()
def with_a_start(count):
    sum(range(count))
    return lambda: sum(range(count))
"""


@pytest.fixture
def loops(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    return tmp_path / "loops.py"


def test_without_valgrind_run_says_how_to_install_it_and_asv_carries_on(cli, loops, capsys, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    status, _, errors = cli("run", loops, "--instructions")
    assert (status, "apt install valgrind" in errors) == (2, True)
    assert math.isnan(benchmarks(loops, instructions=True)["loops"]().track_instructions("once", 1))
    assert "apt install valgrind" in capsys.readouterr().err


def test_asv_counts_instructions_only_on_request(loops):
    assert "track_instructions" not in vars(benchmarks(loops)["loops"])
    assert "track_steady_instructions" in vars(benchmarks(loops, instructions=True)["loops"])


def test_the_real_workload_is_refused(cli):
    status, _, errors = cli("run", "python_scalars", "--instructions", "--workload=real")
    assert (status, "is for the small workload" in errors) == (2, True)


@pytest.mark.slow
@needs_valgrind
def test_a_long_pass_is_refused_and_its_other_figures_are_kept(cli, loops, monkeypatch):
    monkeypatch.setattr(instructions, "LONGEST_PASS_SECONDS", 0)
    status, out, errors = cli("run", loops, "--instructions", "--json", "--samples=1")
    first = json.loads(out)["cases"][0]["variants"][0]
    assert (status, first["instructions"], first["traces"]) == (2, None, 0)
    assert "loops.once wasn't counted" in errors


@pytest.mark.slow
@needs_valgrind
def test_twice_the_work_counts_twice_and_only_in_its_own_pass(cli, loops):
    status, out, errors = cli("run", loops, "--instructions", "--json", "--samples=1")
    assert status == 0, errors
    once, with_a_start = json.loads(out)["cases"][0]["variants"]
    assert with_a_start["instructions"] == pytest.approx(2 * once["instructions"], rel=0.01)
    assert once["instructions_by_phase"]["other"] == pytest.approx(once["instructions"])
    assert with_a_start["steady_instructions"] == pytest.approx(once["instructions"], rel=0.01)
