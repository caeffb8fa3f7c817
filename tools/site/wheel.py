"""Builds the package's wheel, which the site carries, and shows how to install it from there."""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tf_retracing.errors import UsageError
from tools.site.builder import Builder, fenced

WHEEL = f"tf_retracing-{version('tf-retracing')}-py3-none-any.whl"


def install_line(address: str) -> str:
    """Return the pip command that installs the wheel from a site at this address."""
    return f"pip install {address}{WHEEL}"


def install(build: Builder) -> str:
    """Show the install command. assets/site-address.js puts the site's real address in it."""
    line = fenced(install_line(build.address), "{ .text .install .wrapped }")
    root = "../" * (build.page.count("/") + 1)
    where = f"[Where it runs]({build.relative('explain.md')}#where-it-runs)"
    note = f'For Python 3.10 or newer. {where} · <a href="{root}{WHEEL}">Download the wheel</a>'
    return f"{line}\n\n{note}\n{{ .provenance }}"


def development_requirements(build: Builder) -> str:
    """Show a requirements file that installs the wheel from the site."""
    lines = f"-r requirements.txt\n{build.address}{WHEEL}"
    return fenced(lines, '{ .text .install .wrapped title="requirements-dev.txt" }')


def build_wheel(folder: Path) -> None:
    """Build the package's wheel into a folder."""
    # The wheel is built from a copy, since setuptools would pack whatever an earlier build left in build/.
    with tempfile.TemporaryDirectory() as copy:
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(name, copy)
        for name in ("src", "cases"):
            shutil.copytree(name, Path(copy, name), ignore=shutil.ignore_patterns("*.egg-info"))
        command = [
            sys.executable,
            "-m",
            "uv",
            "build",
            "--wheel",
            "--no-create-gitignore",
            f"--out-dir={folder}",
            copy,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"The package's wheel could not be built:\n{done.stderr}")
