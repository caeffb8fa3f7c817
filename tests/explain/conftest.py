"""Fixtures that write a program in a temporary folder and run it, plainly or under `explain`."""

import json
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    """Return a function that writes a file from pieces of indented source."""

    def write(*parts, name="program.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(map(textwrap.dedent, parts)))

    return write


@pytest.fixture
def python(tmp_path):
    """Return a function that runs Python in the temporary folder."""

    def python(*arguments, **options):
        command = [sys.executable, *arguments]
        options = {"input": "typed", "capture_output": True, "encoding": "utf-8", "timeout": 300, **options}
        return subprocess.run(command, cwd=tmp_path, **options)

    return python


@pytest.fixture
def explain(python, tmp_path):
    """Return a function that runs `explain`. Its result also has the parsed JSON, as `report`."""

    def explain(*arguments, flags=(), **options):
        path = tmp_path / "explained.json"
        result = python(*flags, "-m", "tf_retracing", "explain", "--json", path, *arguments, **options)
        result.report = json.loads(path.read_text()) if path.exists() else None
        return result

    return explain
