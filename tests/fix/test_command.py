"""Runs the `fix` command on whole programs."""

import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[1] / "explain/programs"
CURABLE = [
    PROGRAMS / row["script"] for row in json.loads((PROGRAMS / "expected.json").read_text()) if row["patch"]
]
CURED_BY_DEFAULT = (
    *("basket_totals", "cartpole_rollout", "film_ranker", "house_prices", "rain_barrels"),
    *("river_extremes", "shanty_writer"),
)
SCALE = """
import os, time
import tensorflow as tf

@tf.function
def scale(x, factor):
    return x * factor
"""


def verdicts(result):
    return [finding["edit"] and finding["edit"]["verdict"] for finding in result.data["findings"]]


def assumptions(result):
    return [finding["edit"]["assumptions"] for finding in result.data["findings"]]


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


@pytest.mark.slow
@pytest.mark.parametrize("script", CURABLE, ids=lambda path: path.name)
def test_a_curable_program_is_cured(fix, tmp_path, script):
    shutil.copy(script, tmp_path)
    is_safe = script.stem in CURED_BY_DEFAULT
    result = fix(*([] if is_safe else ["--unsafe"]), script.name)
    assert any(assumptions(result)) != is_safe, result.errors
    assert set(verdicts(result)) == {"verified"}, result.errors
    assert result.data["after"]["traces"] < result.data["before"]["traces"] / 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [script.read_bytes()]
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
    assert "traced_energy = flow.function(energy, reduce_retracing=True)" in edited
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
    assert "Rejected. It changed a result: call 2 of add moved the variable" in result.errors
    assert "Rejected. The program took far longer" in result.errors
    assert "tensor" not in result.data["findings"][0]["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (
            "for n in range(6): scale(tf.constant(list(os.urandom(8)), tf.float32), n / 2)",
            "Two runs without the edit already differ",
        ),
        (
            "noisy = tf.function(lambda by: tf.random.gamma([], 1.0) * by)\nfor n in range(6): noisy(n / 2)",
            "It shuffles, or draws random numbers",
        ),
    ],
    ids=["unrepeatable", "random"],
)
def test_an_edit_that_cannot_be_compared_is_shown_and_left_out(fix, write, loop, reason):
    before = (program := write(SCALE + loop)).read_bytes()
    result = fix("--apply", "program.py")
    assert (verdicts(result), result.stdout, program.read_bytes()) == (["not-verified"], b"", before)
    assert reason in result.errors
    assert re.search(r"\+for .*(as_tensor|constant)\(n / 2", result.errors)


@pytest.mark.slow
def test_an_unsafe_edit_is_shown_with_its_assumptions_and_taken_only_on_request(fix, tmp_path):
    program = Path(shutil.copy(Path(__file__).parents[2] / "docs/examples/cooling.py", tmp_path))
    cautious = fix("--apply", "cooling.py")
    assert sorted(map(len, assumptions(cautious))) == [0, 1]
    assert "Assumes `settings` never changes between calls" in cautious.errors
    assert "as_tensor(10 / step)" in program.read_text()
    assert "reduce_retracing" not in program.read_text()

    bold = fix("--apply", "--unsafe", "cooling.py")
    assert "Verified, but unsafe." in bold.errors
    assert "reduce_retracing" in program.read_text()


@pytest.mark.slow
def test_a_string_that_is_a_key_stays_and_the_number_is_cured(fix, write):
    write("""
        import tensorflow as tf
        GAINS = {"left": 1.0, "right": 2.0}

        @tf.function
        def scale(x, side, factor):
            return x * GAINS[side] * factor

        for n in range(24):
            print(float(scale(tf.ones([]), list(GAINS)[n % 2], n / 2)))
    """)
    result = fix("--unsafe", "program.py")
    assert (result.data["before"]["traces"], result.data["after"]["traces"]) == (24, 2), result.errors


@pytest.mark.slow
def test_piped_input_reaches_every_run(fix, write):
    write(SCALE + "import sys\nfor line in sys.stdin: print(float(scale(tf.ones([]), float(line))))")
    result = fix("program.py", input=b"".join(b"%d.5\n" % n for n in range(9)))
    assert (verdicts(result), result.data["before"]["traces"], result.data["runs"]) == (["verified"], 9, 2)


@pytest.mark.slow
def test_a_finding_that_costs_next_to_nothing_gets_no_run(fix, write):
    # Only the recorder's clock jumps, so the run seems long and the traces don't.
    jump = "clock = time.perf_counter\ntime.perf_counter = lambda: clock() + 3600"
    write(SCALE + f"for n in range(6): scale(tf.ones([]), n / 2)\n{jump}")
    result = fix("program.py")
    assert (result.data["runs"], result.stdout) == (1, b"")
    assert "It costs next to nothing" in result.errors


GOOD_EDITS = {
    "adam_magnifies_rounding": """
        layers = tf.keras.layers
        hidden = [layers.Dense(8), layers.BatchNormalization()]
        model = tf.keras.Sequential([tf.keras.Input((4,)), *hidden, layers.Dense(1)])
        adam = tf.keras.optimizers.Adam(0.01)

        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((model(x, training=True) - x[:, :1]) ** 2) / x.shape[0]
            weights = model.trainable_variables
            adam.apply_gradients(zip(tape.gradient(loss, weights), weights))
            return loss

        for n in range(60):
            loss = step(np.random.normal(size=(9 + n % 12, 4)).astype("float32"))
        print(float(loss))
    """,
    "threads_share_a_variable": """
        from concurrent.futures import ThreadPoolExecutor
        total = tf.Variable(0.0)

        @tf.function
        def add(x):
            return total.assign_add(tf.reduce_sum(x), use_locking=True)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(add, [tf.ones(n) for n in range(2, 40)]))
        print(float(total))
    """,
    "fit_shuffles_its_one_batch": """
        layers = tf.keras.layers
        model = tf.keras.Sequential([tf.keras.Input((4,)), layers.Dense(24, "relu"), layers.Dense(2)])
        model.compile("adam", "mse")
        for n in range(30):
            x = np.random.normal(size=(16, 4))
            model.fit(x, x[:, :2], epochs=1, verbose=0)
        print(model(x).numpy().sum())
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GOOD_EDITS)
def test_a_good_edit_is_verified_although_the_runs_differ(fix, write, name):
    write(
        "import numpy as np\nimport tensorflow as tf\ntf.keras.utils.set_random_seed(0)\n"
        + textwrap.dedent(GOOD_EDITS[name])
    )
    result = fix("program.py")
    assert verdicts(result) == ["verified"], result.errors


@pytest.mark.slow
def test_sizes_in_another_modules_layer_and_functions_that_share_a_name(fix, write):
    write(
        """
        import tensorflow as tf

        def split_heads(x, heads):
            rows, length, width = x.shape
            return tf.reshape(x, (rows, length, heads, width // heads))

        class Pool(tf.Module):
            def __call__(self, x):
                return tf.reduce_sum(split_heads(x, 2)) / x.shape[1]
        """,
        "layers.py",
    )
    write("""
        import tensorflow as tf
        from layers import Pool

        def pooling(pool):
            @tf.function
            def step(x):
                return pool(x)
            return step

        def summing():
            @tf.function
            def step(x):
                return tf.reduce_sum(x)
            return step

        steps = pooling(Pool()), summing()
        for n in range(3, 60):
            print(float(steps[0](tf.ones((2, n, 4)))))
            print(float(steps[1](tf.ones((2, n, 4)))))
    """)
    result = fix("--unsafe", "program.py")
    assert verdicts(result) == ["verified", "verified"], result.errors
    assert b"+    rows, length, width = x.shape[0], tf.shape(x)[1], x.shape[2]" in result.stdout
