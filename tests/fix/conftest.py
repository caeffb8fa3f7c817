import json
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="program.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return tmp_path / name

    return write


@pytest.fixture
def fix(tmp_path, tmp_path_factory):
    """Runs the command in tmp_path. The result also has `errors` on one line, and the JSON as `data`."""

    def fix(*arguments, input=b""):
        path = tmp_path_factory.mktemp("json") / "fixed.json"
        command = [sys.executable, "-m", "tf_retracing", "fix", "--json", path, *arguments]
        result = subprocess.run(command, cwd=tmp_path, input=input, capture_output=True, timeout=600)
        result.errors = " ".join(result.stderr.decode().split())
        result.data = json.loads(path.read_text()) if path.exists() else None
        return result

    return fix
