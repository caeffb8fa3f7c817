"""Runs the commands and code in the README and the docs, as a reader would."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import all_cases

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ASV = pytest.mark.xdist_group("asv")  # These share a checkout, for its environments.


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def shell(script, folder, bin_folder=Path(sys.executable).parent, status=0):
    variables = {"PATH": f"{bin_folder}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": ""}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def own_environment(tmp_path):
    """A reader's environment: it sees this one's TensorFlow, but not this one's tf-retracing."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "own"], check=True)
    packages = next((tmp_path / "own").glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return tmp_path / "own" / "bin"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python_samples_run(page, tmp_path):
    (tmp_path / "sample.py").write_text("\n".join(blocks(page, "python")) + "\nprint('reached the end')")
    assert "reached the end" in shell("python sample.py", tmp_path)


def test_every_page_with_commands_has_a_test_below():
    assert {page.name for page in PAGES if blocks(page, "sh")} == {
        "README.md",
        "suite.md",
        "ci.md",
        "explain.md",
    }
    assert [len(blocks(ROOT / name, "sh")) for name in ("README.md", "docs/suite.md")] == [2, 3]


def test_explain_page(tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    assert " passed" in shell("".join(blocks(ROOT / "docs/explain.md", "sh")), tmp_path)


def test_readme_in_your_own_environment(checkout, own_environment):
    out = shell(blocks(ROOT / "README.md", "sh")[1], checkout, own_environment)
    assert re.search(r"^python_float +bad +right +16 +2 ", out, re.MULTILINE)


def test_suite_page_installs_and_runs_with_the_sample_case_added(checkout, own_environment, tmp_path):
    copy = shutil.copytree(checkout, tmp_path / "copy", symlinks=True)
    page = ROOT / "docs/suite.md"
    (copy / "cases/thresholds.py").write_text(blocks(page, "python")[0])
    install, run, _ = blocks(page, "sh")
    shell(install, copy, own_environment)
    shutil.rmtree(copy)
    out = shell(f"{run}tf-retracing run thresholds --samples 1", tmp_path, own_environment)
    assert re.search(r"^python_int +bad +right +8 ", out, re.MULTILINE)
    assert (tmp_path / "times.png").exists()


@pytest.mark.parametrize("source", ["dist/*.whl", 'git+file://"$CHECKOUT"'])
def test_it_installs_without_tensorflow_and_then_says_how_to_get_it(checkout, tmp_path, source):
    script = f"""
        CHECKOUT='{checkout}'
        git clone -q "$CHECKOUT" clone && uv build -q --wheel --out-dir dist clone && rm -rf clone
        uv venv -q bare && uv pip install -q --python bare {source}
        bare/bin/tf-retracing list
        bare/bin/tf-retracing run 2>&1
    """
    out = shell(script, tmp_path, status=2)
    assert all(name in out for name in all_cases())
    assert "pip install tensorflow" in out


@ASV
def test_suite_page_runs_asv(checkout):
    out = shell(blocks(ROOT / "docs/suite.md", "sh")[2], checkout)
    (table,) = load_results(checkout / ".asv/results")
    assert "cases.stale_capture.track_traces" in out
    assert (table.tensorflow, table.runtime["threads"], table.sample_count) == ("2.22.0", "1", 1)
    assert (checkout / ".asv/html/index.html").exists()


@ASV
def test_ci_page_measures_two_versions_and_compares_them(checkout):
    shutil.rmtree(checkout / ".asv/results", ignore_errors=True)
    out = shell("".join(blocks(ROOT / "docs/ci.md", "sh")), checkout)
    tables = load_results(checkout / ".asv/results")
    assert "### 2.15 → 2.22" in out
    assert sorted((table.runtime["keras"][0], table.sample_count) for table in tables) == [("2", 3), ("3", 3)]
    assert len({table.runtime["run"] for table in tables}) == 1

    script = "git init -q --bare .asv/bare; make push-results GATE_RESULTS=.asv/results REMOTE=.asv/bare"
    index = shell(f"({script}) >&2; git -C .asv/bare show results:report/index.json", checkout)
    assert json.loads(index)["params"]["env-TF"] == ["2.15.1", "2.22.0"]


@ASV
def test_a_variant_that_cannot_exist_is_recorded_as_skipped(checkout):
    shell("make bench TF=2.15 CASES=predict_loop ROUNDS=2 RESULTS=.asv/skips", checkout)
    (table,) = load_results(checkout / ".asv/skips")
    assert {table.cell("vectorized", metric).state for metric in ("traces", "cold_s")} == {"skipped"}
    assert len(table.cell("stacked", "cold_s").samples) == 2


@ASV
def test_a_mislabelled_environment_fails(checkout):
    script = f"""
        ASV_ENV_TYPE=uv TF=2.16.2 PYTHONPATH='{checkout}' python -c "
from benchmarks import cases
cases.stale_capture().track_traces('eager', 2)" 2>&1
    """
    assert "labelled TensorFlow 2.16.2 but holds" in shell(script, checkout, status=1)
