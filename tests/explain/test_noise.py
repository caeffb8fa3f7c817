"""A seeded function that retraces repeats its random numbers, and explain says so."""

import re
import runpy
from pathlib import Path

import pytest
import tensorflow as tf

import tf_retracing
from tf_retracing.case import keras_at_least
from tf_retracing.explain.noise import REPEATS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def seeded():
    tf.random.set_seed(0)
    yield
    tf.random.set_seed(None)


def retraced(draw, calls=6, **options):
    """Return how many different results the calls give, and the report on them."""

    @tf.function(**options)
    def step(number):
        return draw(number)

    with tf_retracing.record() as report:
        results = {step(number).numpy().tobytes() for number in range(calls)}
    return len(results), report


def normal(number):
    return tf.random.normal([4])


def in_a_branch(number):
    return tf.cond(tf.constant(number) >= 0, lambda: normal(number), lambda: tf.zeros([4]))


def in_a_nested_function(number):
    return tf.function(lambda: tf.nn.dropout(tf.ones([64]), 0.5))()


def with_its_own_seed(number):
    return tf.random.uniform([4], seed=7)


@pytest.mark.parametrize("calls", [4, 6])
@pytest.mark.parametrize("draw", [normal, in_a_branch, in_a_nested_function, with_its_own_seed])
def test_repeated_noise_is_a_finding_that_points_to_its_case(draw, calls):
    different, report = retraced(draw, calls)
    assert different == 1
    assert report.findings[0].case == "repeated_noise"
    assert REPEATS in " ".join(str(report).split())


def test_one_function_s_retraces_are_not_taken_for_new_functions():
    def run(numbers):
        step = tf.function(lambda number: normal(number))
        return [step(number) for number in numbers]

    with tf_retracing.record() as report:
        run(range(6)), run([0])
    assert [finding.cause for finding in report.findings] == ["python-value"]


def test_two_graphs_get_a_note():
    different, report = retraced(normal, calls=2)
    assert (different, report.findings) == (1, [])
    assert "cases/repeated_noise/" in str(report)


@pytest.mark.parametrize("kind", ["unseeded", "generator", "stateless", "xla"])
def test_noise_that_is_new_is_not_said_to_repeat(kind):
    generator = tf.random.Generator.from_seed(0)
    draws = {
        "generator": lambda number: generator.normal([4]),
        "stateless": lambda number: tf.random.stateless_normal([4], [0, number]),
    }
    if kind == "unseeded":
        tf.random.set_seed(None)
    different, report = retraced(draws.get(kind, normal), jit_compile=kind == "xla" or None)
    assert different == 6
    assert report.findings[0].case != "repeated_noise"
    assert REPEATS not in " ".join(str(report).split())


@pytest.mark.slow
def test_a_saved_recording_says_so_too(explain, cli, tmp_path):
    explain("--save", tmp_path / "saved", DOCS / "cases/repeated_noise/before.py")
    assert "cases/repeated_noise/" in cli("report", tmp_path / "saved")[1]


@pytest.mark.slow
def test_the_page_s_table_is_what_its_program_prints(capsys):
    runpy.run_path(str(DOCS / "examples/which_noise_repeats.py"))
    printed = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    page = (DOCS / "cases/repeated_noise.md").read_text(encoding="utf-8").replace("`", "")
    rows = re.findall(r"^\| (.+) \| (repeats|new) \| (repeats|new) \|$", page, re.MULTILINE)
    column = 2 if keras_at_least("3") else 1
    assert printed == {row[0]: {"repeats": "1", "new": "3"}[row[column]] for row in rows}
