"""A program gets the Python and the flags that it would get without `explain`, or the user is told."""

import os
import site
import subprocess
import sys
import venv

import pytest

from tf_retracing.recorder.startup.python_flags import split_flags

SHOWS_PYTHON = """
import os, sys
print(sys.prefix, sys.flags, sys.warnoptions, sys._xoptions, sys.path, sys.argv, os.getenv("MODE"))
print(sys.stdout.write_through, sys.modules["__main__"].__dict__ is globals())
"""
IS_RECORDED = "\nprint(any(type(finder).__name__ == 'AfterImport' for finder in sys.meta_path))"


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    """Create two environments: `other` borrows this one's TensorFlow, and `bare` has none."""
    folder = tmp_path_factory.mktemp("environments")
    for name in ("other", "bare"):
        venv.create(folder / name, symlinks=True)
    [packages] = folder.glob("other/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return folder


@pytest.fixture
def script(write, tmp_path, environments):
    def script(line, body=SHOWS_PYTHON + IS_RECORDED, name="train"):
        write(f"#!{line.format(environments)}\n{body}", name=name)
        (tmp_path / name).chmod(0o755)

    return script


def recorded(output):
    """Return a plain run's output with its last line changed to say that the recorder is attached."""
    return output.removesuffix("False\n") + "True\n"


@pytest.mark.parametrize(
    ("words", "flags", "program"),
    [
        ("-IWerror -mapp -E", "-I -Werror", "-m app -E"),
        ("-OO -X dev -uc pass", "-O -O -Xdev -u", "-c pass"),
        ("--check-hash-based-pycs never -- -x.py", "--check-hash-based-pycs never", "-- -x.py"),
        ("-s - -I", "-s", "- -I"),
        ("-W", "-W", ""),
    ],
)
def test_flags_are_told_from_the_program(words, flags, program):
    assert split_flags(words.split()) == (flags.split(), program.split())


@pytest.mark.parametrize("flags", ["-I", "-uOO -W ignore -X int_max_str_digits=700"])
def test_the_interpreter_s_flags_reach_the_program(write, python, explain, tmp_path, flags):
    write(SHOWS_PYTHON, IS_RECORDED)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "extra")}
    plain = python(*flags.split(), "program.py", env=environment)
    assert explain("program.py", flags=flags.split(), env=environment).stdout == recorded(plain.stdout)


@pytest.mark.parametrize("arguments", [["-I", "program.py", "-x"], ["-SEc", SHOWS_PYTHON + IS_RECORDED, "a"]])
def test_a_command_that_is_an_isolated_python_is_recorded(write, python, explain, arguments):
    write(SHOWS_PYTHON, IS_RECORDED)
    assert explain(sys.executable, *arguments).stdout == recorded(python(*arguments).stdout)


def test_workers_that_inherit_isolation_are_a_note(write, explain):
    write(
        "from multiprocessing import *\nif __name__ == '__main__': get_context('spawn').Pool(1).map(id, [1])"
    )
    assert "wasn't recorded" in explain("program.py", flags=["-I"]).report["notes"][0]


def test_flags_that_cannot_reach_a_command_are_named(explain):
    assert "doesn't get Python's -O." in explain("true", flags=["-O"]).stderr


def test_an_installer_s_flags_are_not_the_user_s(write, script, python, tmp_path):
    write(SHOWS_PYTHON)
    script(f"{sys.executable} -E", "from tf_retracing.cli import main; main()")
    explained = subprocess.check_output(["./train", "explain", "program.py"], cwd=tmp_path, text=True)
    assert explained == python("program.py").stdout


@pytest.mark.parametrize(
    ("line", "name", "remark"),
    [
        ("{}/other/bin/python", "./train", "other, as its #! line asks"),
        ("{}/other/bin/python -IO", "./train.py", "other, as its #! line asks"),
        ("/usr/bin/env python3", "./train", "other, as its #! line asks"),
        ("/usr/bin/env -S MODE='a b' PYTHONPATH=src python -u", "./train", "other, as its #! line asks"),
        ("/bin/sh\n'''exec' python \"$0\" \"$@\"\n'''", "./train.py", "with `/bin/sh`, as its #! line asks"),
        (f"{sys.executable} -O", "./train", "nothing was recorded"),
        ("{}/other/bin/python -E", "tools/command", "nothing was recorded"),
    ],
)
def test_a_script_runs_as_its_first_line_asks(script, explain, environments, tmp_path, line, name, remark):
    script(line, name=name)
    path = os.pathsep.join([f"{environments}/other/bin", f"{tmp_path}/tools", os.environ["PATH"]])
    command, options = [name.removeprefix("tools/"), "-x"], {"env": {**os.environ, "PATH": path}}
    result = explain(*command, **options)
    assert result.stdout == recorded(subprocess.check_output(command, cwd=tmp_path, text=True, **options))
    assert remark in result.stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("line", "name", "remark"),
    [
        ("{}/other/bin/python", "train.py", "name it as ./NAME"),
        ("{}/bare/bin/python", "./train.py", "has no TensorFlow"),
        ("{}/gone/bin/python", "./train.py", "is missing"),
        ("/usr/bin/env -S no-such-runner run", "./train.py", "is missing"),
        ("{}/bare/bin/python", "train.py", "nothing was recorded"),
    ],
)
def test_otherwise_it_runs_on_this_python_and_says_so(script, explain, line, name, remark):
    script(line, name=name)
    result = explain(name)
    assert result.stdout.startswith(f"{sys.prefix} ")
    assert remark in result.stderr.splitlines()[0]


@pytest.mark.slow
def test_an_isolated_script_of_another_environment_is_recorded(script, explain):
    body = "import tensorflow as tf\nf = tf.function(lambda n: 0)\nfor n in range(6): f(n)"
    script("{}/other/bin/python -I", body)
    result = explain("./train")
    [finding] = result.report["findings"]
    assert (finding["file"], finding["line"], finding["traces"], result.report["notes"]) == (
        "train",
        4,
        6,
        [],
    )


def test_a_script_in_a_pipe_is_left_unread(explain):
    assert explain("/dev/stdin", input="print('ran')").stdout == "ran\n"
