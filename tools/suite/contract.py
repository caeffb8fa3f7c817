"""Runs the tests that must hold on every TensorFlow, in an environment made from its lock file."""

import subprocess

from tools.environments import Version, require_python

TESTS = ["tests/cases", "tests/recorder", "tests/explain", "tests/fix"]


def run_contract(version: Version) -> None:
    """Raises CalledProcessError if installing or a test fails."""
    environment = f".tools/tf-{version.tensorflow}"
    install = ["uv", "pip", "install", "--quiet", f"--python={environment}"]
    for command in (
        ["uv", "venv", "--quiet", "--allow-existing", f"--python={require_python(version)}", environment],
        [*install, "pytest", "pytest-xdist", "attrs", "hypothesis", "libcst", "mkdocs"],
        # The lock goes last, so that its pins win.
        [*install, "--no-deps", f"--requirements={version.lock}", "--editable=."],
        [f"{environment}/bin/pytest", "-q", "-n2", "--dist=loadgroup", "-m", "not notebook", *TESTS],
    ):
        subprocess.run(command, check=True)
