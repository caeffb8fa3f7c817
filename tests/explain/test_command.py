"""`tf-retracing explain` runs a program as python would. Most programs here skip TensorFlow, to be quick."""

import json
import os

import pytest

RETRACES = """
    import tensorflow as tf
    f = tf.function(lambda step: tf.zeros([]), autograph=False)
    def retrace():
        for step in range(6):
            f(step)
"""
DESCRIBES_ITSELF = """
    import pickle, sys
    class Point: pass
    print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name, sorted(globals()))
    print(pickle.loads(pickle.dumps(Point())).__class__, "tensorflow" in sys.modules, sys.stdin.read())
"""


@pytest.mark.parametrize("flags", [[], ["-E"]])
@pytest.mark.parametrize("target", [["app/__main__.py"], ["app"], ["-m", "app"]])
def test_program_sees_what_python_shows_it(write, python, explain, target, flags):
    write(DESCRIBES_ITSELF, name="app/__main__.py")
    command = [*target, "--json", "its own", "-m", "--", "-h"]
    plain, explained = python(*flags, *command), explain(*command, flags=flags)
    assert "typed" in plain.stdout
    assert explained.stdout == plain.stdout
    assert explained.stderr.startswith("tf-retracing: nothing was recorded")


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit(7)",
        "raise SystemExit('goodbye')",
        "raise SystemExit",
        "def fail():\n    1 / 0\nfail()",
        "def broken(:",
        "import sys; sys.stdout.close(); sys.stderr.close()",
        "import os; os.fork() and os.wait()",
        "import os; os._exit(3)",
    ],
)
def test_program_ends_as_under_python(write, python, explain, ending):
    write(ending + "\n")
    plain, explained = python("program.py"), explain("program.py")
    assert explained.returncode == plain.returncode
    before, _ = explained.stderr.split("tf-retracing: nothing was recorded")
    assert before == plain.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "missing.py"),
        (["-m", "missing"], "No module named missing"),
        ([], "name the program"),
        (["missing.ipynb"], "can't open the notebook"),
        (["."], "no __main__.py"),
        (["--save", ".", "program.py"], "isn't empty"),
        (["--save", "program.py", "program.py"], "can't make the folder"),
        (["--html", ".", "program.py"], "is a directory"),
        (["--json", "nowhere/report.json", "program.py"], "directory doesn't exist"),
    ],
)
def test_bad_usage(write, explain, arguments, message):
    write("print('ran')")
    result = explain(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert "tf-retracing: No " not in result.stderr


def test_findings_reach_the_report_the_json_and_the_status(write, explain, tmp_path):
    write(
        """
        import importlib.util, os, sys, threading, time
        assert importlib.util.find_spec("tensorflow") and "tensorflow" not in sys.modules
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        """,
        RETRACES,
        """
        tf.config.threading.set_intra_op_parallelism_threads(1)  # Raises once the runtime has started.
        os.chdir("/")
        threading.Thread(target=lambda: (time.sleep(0.2), retrace())).start()
        """,
    )
    result = explain("--json", "report.json", "--fail-on-findings", "program.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "program.py:10: <lambda> [python-value]" in result.stderr
    [finding] = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["file"], finding["line"], finding["argument"]) == ("program.py", 10, "step")


def test_a_run_that_records_nothing_fails_the_check(write, explain):
    write("print('no TensorFlow here')")
    result = explain("--fail-on-findings", "program.py")
    assert (result.returncode, result.report["processes"], result.report["is_complete"]) == (1, 0, False)


def test_the_users_own_sitecustomize_still_runs(write, explain, tmp_path):
    write("print('customised')", name="hooks/sitecustomize.py")
    write("import sitecustomize; print(sitecustomize.__file__)")
    result = explain("program.py", env={**os.environ, "PYTHONPATH": str(tmp_path / "hooks")})
    assert result.stdout.splitlines()[-2:] == ["customised", str(tmp_path / "hooks/sitecustomize.py")]


@pytest.mark.parametrize(
    ("flags", "is_hidden"), [("-I", True), ("-W ignore -uE", True), ("-WignoreS -u", False)]
)
def test_a_child_that_cannot_be_recorded_is_a_note(write, explain, flags, is_hidden):
    write(f"import subprocess, sys; subprocess.run([sys.executable, *{flags.split()}, '-c', 'pass', '-I'])")
    assert ("wasn't recorded" in "".join(explain("program.py").report["notes"])) == is_hidden


@pytest.mark.slow
def test_a_command(write, explain):
    write(RETRACES, "def test_it():\n    retrace()\n", name="test_it.py")
    result = explain("--fail-on-findings", "pytest", "-q")
    assert (result.returncode, result.report["findings"][0]["file"]) == (1, "test_it.py")
    assert "1 passed" in result.stdout


@pytest.mark.slow
def test_report_comes_after_ctrl_c(write, explain):
    write(
        RETRACES,
        "retrace()\nimport signal\nsignal.signal(2, signal.default_int_handler)\n",
        "signal.raise_signal(2)",
    )
    result = explain("program.py")
    assert result.returncode == 130
    assert "KeyboardInterrupt" in result.stderr
    assert "[python-value]" in result.stderr


@pytest.mark.slow
def test_findings_alone_do_not_fail(write, explain):
    write(RETRACES, "retrace()")
    result = explain("program.py")
    assert result.returncode == 0
    assert "1 finding" in result.stderr


def test_moved_internals_are_an_error_even_if_the_program_hides_it(write, explain):
    write("__version__ = '9.0'", name="tensorflow/__init__.py")
    write("try:\n    import tensorflow\nexcept Exception:\n    pass\n")
    result = explain("program.py")
    assert result.returncode == 2
    assert "TensorFlow 9.0, whose internals have moved" in result.stderr
    assert "tf-retracing: No " not in result.stderr
