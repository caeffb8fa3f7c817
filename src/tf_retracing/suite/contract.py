"""Runs the tests that must hold on every TensorFlow, in an environment made from its lock file."""

import subprocess

from tf_retracing.suite.versions import Version, find_python

TESTS = ["tests/test_contract.py", "tests/recorder"]


def run_contract(version: Version) -> None:
    """Raises CalledProcessError if installing or a test fails."""
    environment = f".tools/tf-{version.tensorflow}"
    install = ["uv", "pip", "install", "--quiet", f"--python={environment}"]
    for command in (
        ["uv", "venv", "--quiet", "--allow-existing", f"--python={find_python(version)}", environment],
        [*install, "pytest", "pytest-xdist"],
        # The lock goes last, so that its pins win.
        [*install, "--no-deps", f"--requirements={version.lock}", "--editable=."],
        [f"{environment}/bin/pytest", "-q", "-n2", "--dist=loadgroup", *TESTS],
    ):
        subprocess.run(command, check=True)
