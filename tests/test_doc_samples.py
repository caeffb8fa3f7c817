"""Runs the commands and code in the README and the docs, as a reader would."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import all_cases
from tools.asv_driver.machine import machine_details
from tools.site import readme
from tools.site.builder import Builder
from tools.site.directives import expand
from tools.site.running import run_script
from tools.workers import in_new_process

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ASV = pytest.mark.xdist_group("asv")  # These share a checkout, for its environments.
# xdist starts groups first. Left to the end, these would keep one core busy while the other stood idle.
LONG = pytest.mark.xdist_group("team")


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


def block(page, language, containing):
    [found] = [text for text in blocks(ROOT / page, language) if containing in text]
    return found


def run_python(code, folder):
    (folder / "sample.py").write_text(code)
    return json.loads(in_new_process(partial(run_script, folder / "sample.py")))


@pytest.mark.parametrize(
    "code", [pytest.param(code, id=page.stem) for page in PAGES for code in blocks(page, "python")]
)
def test_each_python_block_runs_alone(code, tmp_path):
    run = run_python(code + "\nprint('reached the end')", tmp_path)
    assert (run["error"], run["output"].splitlines()[-1:]) == ("", ["reached the end"])


def test_the_filter_silences_its_own_block_and_thread_alone(tmp_path):
    retrace = """
def retrace(function):
    function = tf.function(function)
    for rows in range(1, 6):
        function(tf.ones((rows, 4)))
def other_thread(x): pass
def afterwards(x): pass
with no_retracing_warning():
    retrace(ensemble[0])
    retrace(lambda x: x)
    thread = threading.Thread(target=retrace, args=[other_thread])
    thread.start()
    thread.join()
retrace(afterwards)
retrace(ensemble[1])
tf.keras.models.clone_model(ensemble[0]).predict_on_batch(tf.ones((2, 4)))
tf.keras.models.clone_model(ensemble[0]).predict_on_batch(tf.ones((2, 4)))  # Both warnings are used up.
"""
    warnings = run_python(block("docs/harmful.md", "python", "addFilter") + retrace, tmp_path)["warnings"]
    names = ["other_thread", "afterwards", "Sequential", "predict"]
    assert [name in warning for name, warning in zip(names, warnings, strict=True)] == [True] * 4


# Each block of commands, by its page and by words that only it has there.
COMMANDS = {
    "make": ("README.md", "make serve"),  # .ci/run runs both.
    "own environment": ("README.md", "pip install ."),
    "install": ("docs/suite.md", "pip install"),
    "run": ("docs/suite.md", "tf-retracing list"),
    "method": ("docs/method.md", "tf-retracing run"),
    "asv": ("docs/suite.md", "asv run"),
    "bench": ("docs/ci.md", "make bench"),
    "compare": ("docs/ci.md", "tf-retracing compare"),
    "budgets": ("docs/explain.md", "pytest"),
    "cluster": ("docs/explain.md", "tf-retracing report"),
    "fix": ("docs/fix.md", "--apply"),
    "team: set up": ("docs/your-code.md", "git init"),
    "team: change": ("docs/your-code.md", "--compare-to HEAD"),
    "team: upgrade": ("docs/your-code.md", "--upgrade"),
    "own case": ("docs/your-code.md", "before.json"),
    "baseline": ("docs/your-code.md", "--baseline"),
    "own asv": ("docs/your-code.md", "asv run"),
    "explain": ("docs/warning.md", "tf-retracing explain"),
}


def commands(name):
    page, words = COMMANDS[name]
    return block(page, "sh", words)


def test_every_block_of_commands_has_a_test_below():
    assert {text for page in PAGES for text in blocks(page, "sh")} == set(map(commands, COMMANDS))


def test_the_method_page_s_command(tmp_path):
    assert re.search(r"^tensor_argument +fix +right +1 ", shell(commands("method"), tmp_path), re.MULTILINE)


def test_the_paste_box_s_command(tmp_path):
    shutil.copy(ROOT / "docs/cases/batch_shapes/before.py", tmp_path / "your_program.py")
    assert "score [shape]" in shell(f"({commands('explain')}) 2>&1", tmp_path)


def test_make_works_in_a_download_with_no_history(checkout, tmp_path):
    copy = shutil.copytree(
        checkout, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns(".git", ".asv")
    )
    assert re.search(
        r"^tensor_argument +fix +right +1 ", shell("make quick CASES=stale_capture", copy), re.MULTILINE
    )
    assert "needs a git clone" in shell("make bench 2>&1", copy, status=2)


def test_asv_names_a_missing_python_without_a_traceback(checkout, tmp_path):
    copy = shutil.copytree(checkout, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns(".asv"))
    config = copy / "asv.conf.json"
    config.write_text(config.read_text().replace('"3.11"', '"3.99"'))
    out = shell("asv machine --yes; UV_PYTHON_DOWNLOADS=never asv run 2>&1", copy, status=1)
    assert "needs Python 3.99" in out
    assert "Traceback" not in out


def test_explain_page(tmp_path):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    assert " passed" in shell(commands("budgets"), tmp_path)
    assert "2 findings" in shell(commands("cluster"), tmp_path)
    assert "<svg" in (tmp_path / "retracing.html").read_text()


def test_fix_page_writes_an_edit_that_prints_the_same(tmp_path):
    shutil.copy(ROOT / "docs/examples/average.py", tmp_path)
    out = shell(f"({commands('fix')}) >&2; tf-retracing explain average.py 2>&1", tmp_path)
    assert "tf-retracing: No " in out
    assert "\n885.0\n" in f"\n{out}"


def test_the_readme_shows_what_fix_prints(in_root):
    def without_measurements(text):
        return re.sub(r"[\d.]+ → [\d.]+ (s|MB)", "", text)

    text = readme.README.read_text(encoding="utf-8")
    assert "+@tf.function(reduce_retracing=True)" in text
    assert without_measurements(readme.with_example_run(text)) == without_measurements(text)


AUTHOR = "export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid\n"
DROP_THE_SIGNATURE = "sed -i 's/^@tf.function.*/@tf.function/' ranking.py\n"
RETRACES = "Worse: serving goes from 1 to 20 traces"


@pytest.fixture
def team(tmp_path):
    """An empty folder with the files that the page shows, and no others."""
    shell(f"uv build -q --wheel --out-dir site '{ROOT}'", tmp_path)
    page = (ROOT / "docs/your-code.md").read_text(encoding="utf-8")
    build = Builder([], {}, address=f"{(tmp_path / 'site').as_uri()}/")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        files = re.findall(r'title="(.*?)".*?\n(.*?)^```', expand(page, build), re.MULTILINE | re.DOTALL)
    for name, text in files:
        (tmp_path / "team" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "team" / name).write_text(text)
    return tmp_path / "team"


def workflow(project, event):
    """The commands that GitHub would run."""
    steps = yaml.safe_load((project / ".github/workflows/retracing.yml").read_text())["jobs"]["measure"][
        "steps"
    ]
    runs = [step["run"] for step in steps if "run" in step and event in step.get("if", event)]
    return "\n".join(["GITHUB_STEP_SUMMARY=../summary.md", *runs])


@LONG
def test_a_team_sees_a_change_retrace_and_then_its_cure(team):
    """With this environment in place of the one that the page installs."""

    def without_installing(script):
        return re.sub(r".*(-m venv|pip install).*", "", script)

    (team / ".venv").symlink_to(sys.prefix)
    shell(AUTHOR + without_installing(commands("team: set up")) + DROP_THE_SIGNATURE, team)
    assert shell(commands("team: change"), team, status=1).startswith(RETRACES)

    restore = "git checkout -q ranking.py"
    out = shell(re.sub("# Change.*", restore, commands("own case")), team)
    assert "goes from 20 to 1 traces" in out


def test_the_page_shows_every_file_of_the_team_s_folder(team):
    def contents(folder):
        files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"]
        return {str(path.relative_to(folder)): path.read_text().strip() for path in files}

    shown, stored = contents(team), contents(ROOT / "docs/examples/team")
    assert shown.keys() == stored.keys()
    assert [name for name in shown if shown[name] != stored[name]] == ["requirements-dev.txt"]
    assert Path(shown["requirements-dev.txt"].splitlines()[-1].removeprefix("file://")).exists()


@LONG
def test_a_team_builds_its_environments_and_checks_an_upgrade_a_pull_request_and_its_history(
    checkout, tmp_path, monkeypatch
):
    team = shutil.copytree(ROOT / "docs/examples/team", tmp_path / "team")
    source = shutil.copytree(checkout, tmp_path / "source", ignore=shutil.ignore_patterns(".venv", ".asv"))
    monkeypatch.setenv("TF_RETRACING_SOURCE", str(source))
    shell(AUTHOR + commands("team: set up"), team)
    out = shell(f"{commands('team: upgrade').strip()} || test $? = 1", team)
    versions = re.findall(r"^(?:.venv/bin/python|this environment): TensorFlow (\S+),", out, re.MULTILINE)
    assert versions[0] == "2.21.0" != versions[1]
    shell(f"{workflow(team, 'schedule').strip()} || test $? = 1", team)
    summary = (team.parent / "summary.md").read_text()
    assert "### .venv/bin/python → this environment" in summary
    assert not re.search(r"goes from \d+ to \d+ (traces|XLA)", summary)

    shell(
        f"{AUTHOR}{DROP_THE_SIGNATURE}git commit -qam Retrace\n{workflow(team, 'pull_request')}",
        team,
        status=1,
    )
    assert RETRACES in (team.parent / "summary.md").read_text()
    assert RETRACES in shell(commands("own asv"), team, status=1)
    assert (team / ".asv/html/index.json").exists()


@LONG
def test_a_team_s_case_runs_under_asv_in_an_existing_environment(team):
    script = f"{AUTHOR}git init -q; git add .; git commit -qm Start; export HOME=$PWD ASV_PYTHONPATH=$PWD"
    out = shell(f"{script}; asv machine --yes; asv run --python=same --quick", team)
    assert re.search(r"serving.track_traces (.*\n){1,7} *as_shipped +1 ", out)
    assert "failed" not in out


@LONG
def test_a_team_that_opts_in_to_instructions_sees_a_little_more_work_under_asv(team):
    module = team / "benchmarks/retracing.py"
    module.write_text(module.read_text().replace('serving.py"))', 'serving.py", instructions=True))'))
    measure = "asv run --python=same --set-commit-hash=$(git rev-parse HEAD) -b 'track_(traces|instructions)'"
    script = f"""{AUTHOR}git init -q -b main; git add .; git commit -qm Start
        export HOME=$PWD ASV_PYTHONPATH=$PWD; asv machine --yes; {measure}
        echo 'best_film = lambda history, usual=best_film: sum(range(10**4)) and usual(history)' >> ranking.py
        git commit -qm Slower ranking.py; {measure}
        tf-retracing compare HEAD~ HEAD"""
    out = shell(script, team, status=1)
    assert re.search(r"^Worse: serving runs .* instructions.* outside graphs", out, re.MULTILINE), out


def test_known_findings_pass_when_lines_move_and_fail_when_they_grow(tmp_path):
    program = Path(shutil.copy(ROOT / "docs/examples/ranker.py", tmp_path))
    record, check = commands("baseline").splitlines()
    shell(f"{record}; sed -i '1a # A new line.' ranker.py; {check}", tmp_path)
    program.write_text(program.read_text().replace("range(6)", "range(7)"))
    assert "choose [python-value] temperature, 6 → 7" in shell(f"{check} 2>&1", tmp_path, status=1)


def test_readme_in_your_own_environment(checkout, own_environment):
    out = shell(commands("own environment"), checkout, own_environment)
    assert "+@tf.function(reduce_retracing=True)" in out
    assert re.search(r"^python_float +bad +right +16 +2 ", out, re.MULTILINE)


def test_suite_page_installs_and_runs_with_the_sample_case_added(checkout, own_environment, tmp_path):
    copy = shutil.copytree(checkout, tmp_path / "copy", symlinks=True)
    (copy / "cases/thresholds.py").write_text(block("docs/suite.md", "python", "Case("))
    install, run = commands("install"), commands("run")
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
    installed = {path.name for path in tmp_path.glob("bare/lib/*/site-packages/**/*") if path.is_dir()}
    assert "bench" in installed
    assert not installed & {"tools", "site", "suite", "asv_runner", "mkdocs"}


@ASV
def test_suite_page_runs_asv(checkout):
    out = shell(commands("asv"), checkout)
    (table,) = load_results(checkout / ".asv/results")
    assert "cases.stale_capture.track_traces" in out
    assert (table.tensorflow, table.runtime["threads"], table.sample_count) == ("2.22.1", "1", 1)
    assert table.cell("tensor_argument", "cold_s").phases["tracing"] > 0
    assert table.machine == machine_details()["machine"]
    report = json.loads((checkout / ".asv/html/index.json").read_text())
    code = report["benchmarks"]["cases.stale_capture.track_traces"]["code"]
    assert code.strip() == (ROOT / "cases/stale_capture.py").read_text().strip()


@ASV
def test_suite_page_sets_the_number_of_asv_s_samples(checkout):
    shutil.rmtree(checkout / ".asv/results", ignore_errors=True)
    command = re.search("`(TF_RETRACING_ROUNDS=5 .*?)`", (ROOT / "docs/suite.md").read_text())[1]
    shell(f"{command} -b 'stale_capture.track_cold_s.*tensor_argument' -E uv-py3.11-TF2.22.1", checkout)
    (table,) = load_results(checkout / ".asv/results")
    assert table.cell("tensor_argument", "cold_s").sample_count == 5


@ASV
def test_ci_page_measures_two_versions_and_compares_them(checkout):
    shutil.rmtree(checkout / ".asv/results", ignore_errors=True)
    out = shell(commands("bench") + commands("compare"), checkout)
    tables = load_results(checkout / ".asv/results")
    assert "### 2.15 → 2.22" in out
    assert sorted((table.runtime["keras"][0], table.sample_count) for table in tables) == [("2", 3), ("3", 3)]
    assert all(table.cell("tensor_argument", "instructions").phases["tracing"] > 0 for table in tables)
    assert "Instructions are not time" in out
    assert {table.timing for table in tables} == {"paired"}
    assert all(table.cell("tensor_argument", "cold_s").phases["tracing"] > 0 for table in tables)

    script = "git init -q --bare .asv/bare; make push-results GATE_RESULTS=.asv/results REMOTE=.asv/bare"
    index = shell(f"({script}) >&2; git -C .asv/bare show results:report/index.json", checkout)
    assert json.loads(index)["params"]["env-TF"] == ["2.15.1", "newest"]


@ASV
def test_a_commit_is_measured_with_its_own_benchmarks_and_a_skip_is_recorded(checkout):
    script = """
        trap 'git checkout -q benchmarks' EXIT
        echo 'raise ImportError' > benchmarks/cases.py
        make bench TF=2.15 CASES=predict_loop ROUNDS=2 INSTRUCTIONS=no RESULTS=.asv/skips
    """
    shell(script, checkout)
    (table,) = load_results(checkout / ".asv/skips")
    assert {table.cell("vectorized", metric).state for metric in ("traces", "cold_s")} == {"skipped"}
    assert len(table.cell("stacked", "cold_s").samples) == 2


@ASV
def test_a_mislabelled_environment_fails(checkout, tmp_path):
    script = f"""
        cd '{tmp_path}'
        ASV_ENV_TYPE=uv TF=2.16.2 PYTHONPATH='{checkout}' python -c "
from benchmarks import cases
cases.stale_capture().track_traces('eager', 10)" 2>&1
    """
    assert "labelled TensorFlow 2.16.2 but holds" in shell(script, checkout, status=1)
