import os
import shutil
import subprocess
import sys

import pytest

from tools import preflight


@pytest.mark.parametrize(
    ("machine", "remedy"),
    [
        (("3.14", "Linux", "x86_64"), "make PYTHON=python3.11"),
        (("3.10", "Linux", "x86_64"), "make PYTHON=python3.11"),
        (("3.12", "Darwin", "x86_64"), "Intel Macs"),
        (("3.12", "Windows", "AMD64"), "WSL"),
    ],
)
def test_an_obstacle_comes_with_its_remedy(machine, remedy):
    assert remedy in preflight.obstacle(*machine)


def test_a_supported_machine_needs_only_git(monkeypatch):
    assert preflight.obstacle("3.13", "Darwin", "arm64") == ""
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "git" in preflight.obstacle("3.13", "Darwin", "arm64")


def test_make_stops_before_it_installs_anything(in_root, tmp_path):
    for name in ("Makefile", "pyproject.toml", "envs/dev.txt", "tools/preflight.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(name, tmp_path / name)
    (tmp_path / "sitecustomize.py").write_text(
        "import platform\nplatform.python_version_tuple = lambda: ('3', '14', '0')"
    )
    command = ["make", f"PYTHON={sys.executable}"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "this is 3.14" in done.stderr
    assert not (tmp_path / ".venv").exists()
