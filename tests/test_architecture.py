"""Imports point one way. docs/architecture.md draws it."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASICS = {"errors", "files", "versions", "text_enum"}
STARTUP = {
    "after_import",
    "python_flags",
    "sitecustomize",
    "trial_run",
}  # Its modules import one another directly.
# What each part of the package may import, beyond itself, the basics and the standard library.
ALLOWED = {
    **dict.fromkeys(BASICS - {"versions"}, frozenset()),
    "versions": {"tensorflow"},
    "case": {"numpy", "tensorflow"},
    "cases": {"case", "numpy", "tensorflow"},
    "recording": set(),
    "recorder": {"recording", "numpy", "psutil", *STARTUP},
    "launch": {"recorder", "recording", "psutil", "IPython"},
    "explain": {"recorder", "recording"},
    "fix": {"explain", "launch", "recorder", "recording", "libcst", "numpy", "psutil"},
    "bench": {"case", "cases", "recorder", "recording", "matplotlib", "numpy", "psutil", "tensorflow"},
    "asv": {"bench", "case"},
    "cli": {"bench", "case", "explain", "fix", "launch", "recording"},
    "__init__": {"explain", "recorder"},
    "__main__": {"cli"},
    "pytest_plugin": {"__init__", "explain", "recording", "pytest"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part(module, package):
    top, *rest = module.split(".")
    return (rest or ["__init__"])[0] if top == package else top


def imports_by_part(folder, package):
    found = {}
    for path in folder.rglob("*.py"):
        name = path.relative_to(folder).parts[0].removesuffix(".py")
        found.setdefault(name, set()).update({part(module, package) for module in imports(path)} - {name})
    return found


def test_the_package_imports_downwards_and_only_what_it_declares():
    found = imports_by_part(ROOT / "src/tf_retracing", "tf_retracing")
    found["cases"] = set().union(*imports_by_part(ROOT / "cases", "tf_retracing").values()) - {"cases"}
    strays = {name: used - ALLOWED[name] - BASICS - sys.stdlib_module_names for name, used in found.items()}
    assert {name: used for name, used in strays.items() if used} == {}


def test_the_tools_have_no_cycle_and_the_site_and_the_suite_are_strangers():
    found = imports_by_part(ROOT / "tools", "tools")
    TopologicalSorter(found).prepare()  # Raises on a cycle.
    assert [name for name, used in found.items() if used & {"site", "suite", "studies"}] == []


@pytest.mark.parametrize("arguments", [["compare", "2.15", "2.22"], ["run", "nope"], ["explain"]])
def test_an_error_never_sends_someone_without_a_clone_to_make(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli(*arguments)
    assert status == 2
    assert "make " not in err
