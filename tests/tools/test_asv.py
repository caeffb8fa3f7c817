"""Plain asv and the make targets, run for real."""

import json
import os
import re
import subprocess

import psutil
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("asv")]
COMMIT = "git -c user.name=test -c user.email=test@example.invalid commit -qam"
# In the package, since times aren't compared across a change in the case's own code.
SLOWER_FIX = """
def _variant(role, prepare, *rest, usual=Variant):
    slower = lambda inputs: sum(range(10**6)) and prepare(inputs)
    return usual(role, slower if prepare.__name__ == "tensor_argument" else prepare, *rest)
Variant = _variant
"""


@pytest.fixture
def start(checkout):
    """Start a script in the checkout, whose commit and results are put back afterwards."""
    variables = {"PATH": f"{checkout / '.venv/bin'}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": ""}

    def run(script):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return psutil.Popen(["bash", "-ec", script], cwd=checkout, env=os.environ | variables, **streams)

    head = run("rm -rf .asv/results; git rev-parse HEAD").communicate()[0]
    yield run
    run(f"rm -rf .asv/results; git reset -q --hard {head}").communicate()


def test_asv_continuous_fails_on_a_fix_that_turned_wrong(start, checkout):
    # In the package, since asv compares nothing across a change in the case's own code.
    with (checkout / "src/tf_retracing/case.py").open("a") as module:
        module.write("\nCase.matches = lambda *arguments: False\n")
    select = "-b 'stale_capture.track_correct' -E uv-py3.11-TF2.22.1"
    process = start(f"{COMMIT} Wrong; asv continuous --quick {select} HEAD~ HEAD")
    out = process.communicate()[0]
    assert process.returncode != 0
    assert "its output differs from the reference" in out
    assert "PERFORMANCE INCREASED" not in out


def test_a_second_run_is_refused_and_sigterm_to_make_stops_every_process(start):
    command = "exec make bench CASES=stale_capture ROUNDS=50 INSTRUCTIONS=no"
    make = start(command)
    try:
        assert any("% stale_capture" in line for line in make.stdout)
        assert "Another run is measuring" in start(command).communicate()[0]
        family = make.children(recursive=True)
    finally:
        make.terminate()
        make.communicate()
    assert family
    _, left = psutil.wait_procs(family, timeout=20)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_the_report_has_one_series_for_nightly_and_none_without_a_name(start, checkout):
    quick = start("make quick CASES=stale_capture")
    out = quick.communicate()[0]
    assert quick.returncode == 0, out
    [own] = (checkout / ".asv/results").glob("*/*-existing-*.json")
    stored = json.loads(own.read_text())
    for day in ("20261201", "20261208"):
        label = f"2.23.0.dev{day}"
        nightly = {"env_name": f"uv-py3.11-TF{label}", "env_vars": {"TF": label}, "python": "3.11"}
        nightly["params"] = stored["params"] | {"python": "3.11"}
        name = f"{stored['commit_hash'][:8]}-{nightly['env_name']}.json"
        own.with_name(name).write_text(json.dumps(stored | nightly))

    out = start("asv publish").communicate()[0]
    params = json.loads((checkout / ".asv/html/index.json").read_text())["params"]
    assert params["env-TF"] == ["2.22.1", "nightly"], out
    assert not any(value is None or "/" in value for value in params["python"])


def test_the_gate_catches_a_commit_that_does_more_work_and_blames_only_its_variant(start, checkout):
    with (checkout / "src/tf_retracing/case.py").open("a") as module:
        module.write(SLOWER_FIX)
    gate = start(f"{COMMIT} Slower; make gate BASE=HEAD~ CASES=stale_capture")
    out = gate.communicate()[0]
    assert gate.returncode != 0
    assert re.search(
        r"^Worse: stale_capture runs .* instructions in tensor_argument, .* outside graphs", out, re.MULTILINE
    ), out


def test_asv_profile_shows_the_case_s_own_work(start, checkout):
    profile = start(re.search("`(asv profile .*?)`", (checkout / "docs/suite.md").read_text())[1])
    out = profile.communicate()[0]
    assert profile.returncode == 0, out
    assert "stale_capture.py" in out
    assert "sampling.py" not in out


def test_the_gate_check_counts_the_verdicts_of_real_runs(start, checkout):
    # The study's own sleep is near the threshold, so noise could leave it inconclusive.
    with (checkout / "tools/studies/gate_check.py").open("a") as module:
        module.write('\nEDITS["sleep"] = KnownEdit("A long sleep", sleep=10)\n')
    check = start("rm results/gate-check.txt; make gate-check EDITS=sleep TRIALS=1 BUSY=0")
    out = check.communicate()[0]
    assert check.returncode == 0, out
    [(name, outcome)] = json.loads((checkout / "results/gate-check.txt").read_text())["edits"].items()
    assert (name, outcome["verdicts"], outcome["busy_processes"]) == ("sleep", {"regression": 1}, 0)
