import contextlib
import io
import itertools
import json
import linecache
import runpy
import subprocess
import sys
import textwrap

import pytest

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.recorder import watch_builds


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs a program's text in this process, and gives its output and its problems.

    Each text gets a file of its own, since AutoGraph remembers code by its file and line.
    """
    numbers = itertools.count()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(source, *arguments):
        path = tmp_path / f"program_{next(numbers)}.py"
        path.write_text(source)
        linecache.checkcache()
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        with watch_builds() as recording, contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(str(path), run_name="__main__")
        return output.getvalue(), find_problems([recording])

    return run


@pytest.fixture
def write(tmp_path):
    """Return a function that writes a program into tmp_path, without its indentation."""

    def write(text, name="program.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return tmp_path / name

    return write


@pytest.fixture
def fix(tmp_path, tmp_path_factory):
    """Return a function that runs `fix` in tmp_path. Its result has `errors` on one line and JSON `data`."""

    def fix(*arguments, input=b""):
        path = tmp_path_factory.mktemp("json") / "fixed.json"
        command = [sys.executable, "-m", "tf_retracing", "fix", "--json", path, *arguments]
        result = subprocess.run(command, cwd=tmp_path, input=input, capture_output=True, timeout=600)
        result.errors = " ".join(result.stderr.decode().split())
        result.data = json.loads(path.read_text()) if path.exists() else None
        return result

    return fix
