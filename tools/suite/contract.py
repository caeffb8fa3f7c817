"""Runs the tests that must hold on every TensorFlow, in an environment made from its lock file."""

import subprocess

from tools.environments import Version, locked_python

TESTS = ["tests/cases", "tests/recorder", "tests/explain", "tests/fix"]
TOOLS = ["pytest", "pytest-xdist", "attrs", "hypothesis", "libcst", "mkdocs"]


def run_contract(version: Version) -> None:
    """Run the tests on one version. Raise CalledProcessError if installing or a test fails."""
    pytest = locked_python(version, version.own_environment, *TOOLS).with_name("pytest")
    subprocess.run([pytest, "-q", "-n2", "--dist=loadgroup", "-m", "not notebook", *TESTS], check=True)
