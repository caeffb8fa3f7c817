"""The watcher for stale captures reads bytecode, so it is tested on each Python. That needs no TensorFlow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools.pythons import find_python

ROOT = Path(__file__).parents[1]
VERSIONS = os.environ.get("WATCHER_PYTHONS", "3.10 3.11 3.12 3.13").split()


def check_watcher(python):
    result = subprocess.run(
        [python, ROOT / "tests/recorder/watched_code.py"],
        env={**os.environ, "PYTHONPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def test_the_watcher_on_this_python():
    check_watcher(sys.executable)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the recorder imports psutil")
@pytest.mark.parametrize("version", VERSIONS)
def test_the_watcher_on_each_python(version):
    python = find_python(version)
    assert python, f"Install Python {version}, or name the versions to test in WATCHER_PYTHONS."
    check_watcher(python)
