"""The command, on whole programs."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

PROGRAMS = Path(__file__).parents[1] / "explain/programs"
CURABLE = [row["script"] for row in json.loads((PROGRAMS / "expected.json").read_text()) if row["patch"]]
SCALE = """
import os, time
import tensorflow as tf

@tf.function
def scale(x, factor):
    return x * factor
"""


def verdicts(result):
    return [finding["edit"] and finding["edit"]["verdict"] for finding in result.data["findings"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the program"),
        (["missing.py"], "no such script"),
        (["--max-calls", "0", "-m", "json"], "1 or more"),
        (["git"], "takes a Python script"),
        (["fails.py"], "fails with no edit, so there is nothing to compare with. It raised KeyError: 'data'"),
        (["plain.py"], "nothing was recorded"),
    ],
)
def test_bad_input(fix, write, arguments, message):
    write("{}['data']", "fails.py")
    write("print(1)", "plain.py")
    result = fix(*arguments)
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running(write, tmp_path, number):
    write("import subprocess; subprocess.run('touch started; sleep 100', shell=True)")
    command = [sys.executable, "-m", "tf_retracing", "fix", "--apply", "program.py"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    _, left = psutil.wait_procs(started, timeout=5)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", CURABLE)
def test_a_curable_program_is_cured(fix, tmp_path, script):
    shutil.copy(PROGRAMS / script, tmp_path)
    result = fix(script)
    assert set(verdicts(result)) == {"verified"}, result.errors
    assert result.data["after"]["traces"] < result.data["before"]["traces"] / 4
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [(PROGRAMS / script).read_bytes()]
    subprocess.run(["git", "apply"], input=result.stdout, cwd=tmp_path, check=True)


@pytest.mark.slow
def test_a_package_with_a_hidden_fault_and_a_noisy_output_is_edited_once(fix, write):
    write("", "app/__init__.py")
    model = write(
        """
        import tensorflow as flow

        def energy(x):
            return flow.reduce_sum(x) / x.shape[0]

        def measure(x):
            return flow.function(energy)(x)
        """,
        "app/model.py",
    )
    write(
        """
        import random, sys, time
        import numpy as np
        from app.model import measure

        for length in range(9, int(sys.argv[1])):
            x = np.random.default_rng().random(length) + random.random()
            print(time.time(), f"{float(measure(x)):.6f}")
        """,
        "app/__main__.py",
    )
    first = fix("--apply", "-m", "app", "16")
    assert (first.returncode, verdicts(first), first.data["applied"]) == (0, ["verified"], True)
    edited = model.read_text()
    assert "traced_energy = flow.function(energy, input_signature=[flow.TensorSpec([None]" in edited
    again = fix("--apply", "-m", "app", "16")
    assert (again.stdout, verdicts(again), model.read_text()) == (b"", [], edited)


@pytest.mark.slow
def test_an_endless_program_is_cut_at_the_same_call(fix, write):
    write(SCALE + "step = 0\nwhile True:\n    step += 1\n    print(float(scale(tf.ones([]), step / 2)))\n")
    result = fix("--max-calls", "12", "program.py")
    assert (verdicts(result), result.data["is_cut_short"], result.data["runs"]) == (["verified"], True, 2)
    assert (result.data["before"]["traces"], result.data["after"]["traces"]) == (12, 1)
    assert "only the calls before the cut" in result.errors


@pytest.mark.slow
def test_a_silently_wrong_edit_and_one_that_hangs_are_rejected(fix, write):
    program = write(
        """
        import time
        import tensorflow as tf

        total = tf.Variable(0, dtype=tf.int32)

        weight = lambda text: 1 if tf.is_tensor(text) else 2

        @tf.function
        def add(text):
            total.assign_add(tf.strings.length(text) * weight(text))

        for n in range(6):
            add("a" * n)
        while add.input_signature:
            time.sleep(1)
        """
    )
    before = program.read_bytes()
    result = fix("--apply", "program.py")
    assert (result.returncode, result.stdout, program.read_bytes()) == (0, b"", before)
    assert "Rejected. It changed a result: call 2 of add left the variable" in result.errors
    assert "Rejected. The program took far longer" in result.errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (
            "for n in range(6): scale(tf.constant(1.0 * os.getpid()), n / 2)",
            "Two runs without the edit already differ",
        ),
        (
            "noisy = tf.function(lambda by: tf.random.normal([]) * by)\nfor n in range(6): noisy(n / 2)",
            "Random operations",
        ),
    ],
    ids=["unrepeatable", "random"],
)
def test_an_edit_that_cannot_be_compared_is_shown_and_left_out(fix, write, loop, reason):
    before = (program := write(SCALE + loop)).read_bytes()
    result = fix("--apply", "program.py")
    assert (verdicts(result), result.stdout, program.read_bytes()) == (["not-verified"], b"", before)
    assert reason in result.errors
    assert "tf.constant(n / 2, tf.float32)" in result.errors
