"""Programs written against a release keep working, and what it stored keeps opening."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tf_retracing
from tests.released.json_fields import fields
from tf_retracing.bench.catalog import CASES_DIR, all_cases, read_case

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
STORED = HERE / "format_1"
VARIANTS = json.loads((STORED / "variants.json").read_text())
FLAGS = {
    "list": [],
    "run": ["--size", "--samples", "--timeout", "--json", "--plot", "--workload"],
    "explain": ["--json", "--fail-on-findings", "-m", "--html", "--save", "--baseline"],
    "report": ["--json", "--html"],
    "fix": ["--apply", "--json", "--max-calls", "-m", "--unsafe", "--in-place"],
    "compare": ["--results", "--case", "--tensorflow", "--format", "--json", "--all"],
}
MAKE_TARGETS = """all setup quick site pages serve test test-slow test-site contract lint lint-workflows bench
reference readme gate gate-nightly gate-check push-results lock check-releases clean
noise explain-costs"""
MAKE_VARIABLES = {
    "bench": ["TF", "CASES", "COMMITS", "ROUNDS", "SWEEP", "RESULTS"],
    "all": ["CASES"],
    "contract": ["TF"],
    "reference": ["TF", "CASES"],
    "lock": ["TF"],
    "gate": ["BASE", "GATE_ROUNDS", "CASES"],
}
PAGES = "warning explain harmful how-tracing-works does-this-retrace advice versions method suite ci api"
PAGES += " fix your-code architecture"


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def dry_run(*arguments):
    return subprocess.check_output(["make", "--dry-run", *arguments], cwd=ROOT, text=True)


def test_a_program_that_uses_the_api(capsys):
    runpy.run_path(str(HERE / "programs/uses_the_api.py"), run_name="__main__")
    assert capsys.readouterr().out == "over budget\n"


@pytest.mark.slow
def test_a_case_module_runs_and_its_json_keeps_every_field(tmp_path):
    package = shutil.copytree(Path(tf_retracing.__file__).parent, tmp_path / "tf_retracing")
    shutil.copytree(CASES_DIR, package / "cases", ignore=shutil.ignore_patterns("[!_]*"))
    shutil.copy(HERE / "programs/thresholds.py", package / "cases")
    command = [sys.executable, "-m", "tf_retracing", "run", "thresholds", "--samples=1", "--json"]
    document = json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}))

    assert fields(stored("run")) <= fields(document)
    assert [
        (v["name"], v["traces"], v["correct"], v["skipped"]) for v in document["cases"][0]["variants"]
    ] == [
        ("python_int", 8, True, None),
        ("tensor", 1, True, None),
        ("unclipped", 0, False, None),
        ("absent", None, None, "never runs"),
    ]


def test_a_case_module_keeps_the_fingerprint_that_its_results_carry():
    assert read_case(HERE / "programs/thresholds.py").fingerprint == "110c86fbfdf6c015"


def test_a_report_keeps_every_field():
    with tf_retracing.record() as report:
        runpy.run_path(str(HERE / "programs/ranker.py"), run_name="__main__")
    assert fields(stored("explain")) <= fields(json.loads(json.dumps(report.to_dict())))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "program", "flags"),
    [
        ("fix_1", "programs/three_findings.py", []),
        ("release_3_fix", "release_3_fix/cooling.py", ["--unsafe"]),
    ],
)
def test_the_json_of_fix_keeps_every_field_and_its_diff_applies(tmp_path, release, program, flags):
    script = shutil.copy(HERE / program, tmp_path)
    command = [sys.executable, "-m", "tf_retracing", "fix", *flags, "--json", "fix.json", script]
    diff = subprocess.check_output(command, cwd=tmp_path)
    old, new = (json.loads((folder / "fix.json").read_text()) for folder in (HERE / release, tmp_path))

    def verdicts(document):
        return {
            found["function"]: found["edit"] and found["edit"]["verdict"] for found in document["findings"]
        }

    assert fields(old) <= fields(new)
    assert (new["format"], new["diff"], verdicts(new)) == (1, diff.decode(), verdicts(old))
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True)


def test_stored_results_open_whole(cli):
    _, out, err = cli("compare", "2.15", "2.22", "--results", STORED / "results", "--json")

    def figures(document):
        keys = ("case", "size", "variant", "metric", "before", "after")
        return {tuple(change[key] for key in keys) for change in document["changes"]}

    assert err == ""
    assert figures(json.loads(out)) == figures(stored("compare"))
    assert fields(stored("compare")) <= fields(json.loads(out))


@pytest.mark.parametrize("command", FLAGS)
def test_flags(cli, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert set(FLAGS[command]) <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("target", MAKE_TARGETS.split())
def test_make_targets_and_their_variables(target):
    variables = MAKE_VARIABLES.get(target, [])
    commands = dry_run(target, *(f"{name}=value-of-{name}" for name in variables))
    assert [name for name in variables if f"value-of-{name}" not in commands] == []


@pytest.mark.parametrize("case", VARIANTS)
def test_case_and_variant_names(case):
    assert set(VARIANTS[case]) <= {variant.name for variant in all_cases()[case].variants}


@pytest.mark.site
def test_page_addresses():
    cases = [f"{folder}/{case}" for folder in ("cases", "notebooks") for case in VARIANTS]
    files = [f"{page}/index.html" for page in (".", *PAGES.split(), *cases)]
    files += [f"notebooks/{case}/{case}.ipynb" for case in VARIANTS]
    assert [name for name in files if not (ROOT / "site" / name).is_file()] == []
