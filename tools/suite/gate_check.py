"""Measures the regression gate itself: its false alarms, and how often it catches injected Python work."""

import json
import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from tf_retracing.bench.asv.files import load_results
from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.bench.measure.passes import Subject, count_python_calls
from tf_retracing.bench.measure.worker import in_new_process
from tf_retracing.bench.metrics import Metric
from tf_retracing.errors import UsageError
from tf_retracing.files import write_atomically
from tools.asv_driver.commands import Target
from tools.environments import find_version
from tools.paths import GATE_CHECK
from tools.processes import IDENTITY, git
from tools.suite.bench import Plan, run_plan

EXTRA_WORK = 0.1
# The case's own module must stay as it is, or the gate wouldn't compare its Python calls.
_PATCHED = "src/tf_retracing/bench/measure/passes.py"
_INJECTION = """
def set_up(subject, set_up=set_up):
    import dataclasses
    case, variant, inputs = set_up(subject)
    def prepare(inputs):
        for _ in range({calls} if subject.variant == {variant!r} else 0):
            (lambda: None)()
        return variant.prepare(inputs)
    return case, dataclasses.replace(variant, prepare=prepare), inputs
"""


def check_gate(base: str, case: CaseInfo, trials: int, rounds: int) -> dict[str, Any]:
    """Each trial runs the gate from `base` to a commit that changes nothing, and to one that does more."""
    commits = {
        "unchanged": _commit_on(base, "\n# Nothing that runs has changed.\n"),
        "python_work": _commit_on(base, _extra_work(case)),
    }
    targets = [Target(commit, find_version("newest")) for commit in (base, *commits.values())]
    alarms = dict.fromkeys(commits, 0)
    for trial in range(trials):
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder)
            plan = Plan(targets, [case], rounds, "none", results, leading_only=tuple(targets))
            if problems := run_plan(plan):  # The gate would fail, but not for what was injected.
                raise UsageError("\n".join(problems))
            for kind, commit in commits.items():
                alarms[kind] += _raises_alarm(results, base, commit)
            runtime = load_results(results)[-1].runtime
        print(f"Trial {trial + 1} of {trials}. Alarms so far: {alarms}", file=sys.stderr)
    setting = {"case": case.name, "trials": trials, "rounds": rounds, "extra_work": EXTRA_WORK}
    outcome = {**setting, "alarms": alarms}
    GATE_CHECK.parent.mkdir(exist_ok=True)
    write_atomically(GATE_CHECK, json.dumps({"format": 1, **outcome, "runtime": runtime}, indent=1) + "\n")
    return outcome


def _extra_work(case: CaseInfo) -> str:
    """Only the recommended fix gets it, which is harder to see than a change in every variant."""
    fix = Subject(case, case.recommended.name, case.default_size)
    usual = in_new_process(partial(count_python_calls, fix))[Metric.PYTHON_CALLS]
    return _INJECTION.format(variant=fix.variant, calls=math.ceil(EXTRA_WORK * usual))


def _commit_on(base: str, appended: str) -> str:
    """A commit on no branch, made without touching the working tree or its index."""
    with tempfile.TemporaryDirectory() as folder:
        in_own_index = partial(git, variables={"GIT_INDEX_FILE": str(Path(folder) / "index")})
        patched = Path(folder) / "patched.py"
        patched.write_text(f"{git('show', f'{base}:{_PATCHED}')}\n{appended}", encoding="utf-8")
        in_own_index("read-tree", base)
        in_own_index("update-index", "--cacheinfo", "100644", git("hash-object", "-w", patched), _PATCHED)
        tree = in_own_index("write-tree")
    return git(*IDENTITY, "commit-tree", "--no-gpg-sign", "-p", base, "-m", "Check the gate", tree)


def _raises_alarm(results: Path, base: str, commit: str) -> bool:
    command = [sys.executable, "-m", "tf_retracing", "compare", f"--results={results}", base, commit]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.stderr and not done.stdout:
        raise UsageError(done.stderr)
    return done.returncode == 1
